// The page library, with one Chromium. Each file can also be run alone.
import { runTogether } from "./support/suite.js";

await runTogether(new URL("page/", import.meta.url));

// A chat's page, with one Chromium. Each file can also be run alone.
import { runTogether } from "../../sdk/test/support/suite.js";

await runTogether(new URL("chat/", import.meta.url));

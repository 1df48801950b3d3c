// Sign-in, the terminal, previews and the other pages, with one Chromium. Each file can also be run alone.
import { runTogether } from "../../sdk/test/support/suite.js";

await runTogether(new URL("app/", import.meta.url));

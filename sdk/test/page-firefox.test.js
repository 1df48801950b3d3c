// The page library's tests again, in Firefox.
import { runTogether } from "./support/suite.js";

process.env.BERTH_TEST_BROWSER = "firefox";
await runTogether(new URL("page/", import.meta.url));

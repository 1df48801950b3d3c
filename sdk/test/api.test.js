// The clients of berth's API, with one server and one install of the packed SDK. Each file can also be run alone.
import { runTogether } from "./support/suite.js";

await runTogether(new URL("api/", import.meta.url));

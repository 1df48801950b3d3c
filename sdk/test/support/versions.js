import { test } from "node:test";

/** The packages of the AI SDK that berth is tested on: the oldest 6, the newest 6, and 7. */
export const aiVersions = ["ai-6.0.68", "ai-6", "ai"];

/** Declares a test on the newest version only. It is for what berth or its SDK does, whichever version has called it. */
export const newestOnly = (version) => (version === "ai" ? test : () => undefined);

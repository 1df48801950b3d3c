export { berthHarness } from "./adapter.js";
export { type BerthSandboxOptions, berthSandbox } from "./sandbox.js";
export type { BerthHarnessConfig } from "./session.js";
export type { BerthBuiltinTools } from "./tools.js";

export { type BerthSandboxOptions, berthSandbox } from "./sandbox.js";

export { type CallContext, type ConnectOptions, type PageConnection, connect } from "./connect.js";
export { execute } from "./execute.js";
export { snapshot } from "./snapshot.js";
export { type BrowserTools, browserTools } from "./tools.js";
export type { Action, Field, PageOptions, Report, Root } from "./types.js";

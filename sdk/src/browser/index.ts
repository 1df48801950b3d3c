export { type CallContext, type ConnectOptions, type PageConnection, connect } from "./connect.js";
export { execute } from "./execute.js";
export { highlight, undo } from "./history.js";
export { snapshot } from "./snapshot.js";
export { type BrowserTools, browserTools } from "./tools.js";
export type { Action, Field, FieldReport, PageOptions, Report, Root, Widget } from "./types.js";

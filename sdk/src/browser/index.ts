export type { Action, Field, PageOptions, Report, Root } from "./types.js";

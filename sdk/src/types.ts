import type { components } from "./schema.js";

/** Every body of the native API, by its name in the OpenAPI document. */
export type Schemas = components["schemas"];

export type Cli = "codex" | "gemini" | "claude";
export type ChatEvent = Schemas["Event"];
export type Call = Schemas["CallRequested"];
export type Answer = Schemas["Answer"];

import type { components } from "./schema.js";

type Generated = components["schemas"];

/**
 * Every body of the native API, by its name in the OpenAPI document. That has one body for both kinds of preview, and
 * cannot say that each needs a field of its own.
 */
export interface Schemas extends Generated {
  PreviewOptions: PortPreviewOptions;
  FolderPreviewOptions: FolderPreviewOptions;
}

interface PortPreviewOptions extends Omit<Generated["PreviewOptions"], "dir" | "turn"> {
  port: number;
}

interface FolderPreviewOptions extends Omit<Generated["PreviewOptions"], "port"> {
  dir: string;
}

export type Cli = "codex" | "gemini" | "claude";
export type ChatEvent = Schemas["Event"];
export type Call = Schemas["CallRequested"];
export type Answer = Schemas["Answer"];

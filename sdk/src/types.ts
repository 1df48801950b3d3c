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

/** Any of the CLIs that `client.server()` lists. The names here are only for an editor to suggest. */
export type Cli = "codex" | "gemini" | "claude" | (string & {});
export type ChatEvent = Schemas["Event"];
export type Call = Schemas["CallRequested"];
export type Effort = NonNullable<Schemas["Message"]["effort"]>;
export type Mode = NonNullable<Schemas["Message"]["mode"]>;
export type PlanStep = Schemas["PlanStep"];
export type Answer = Schemas["Answer"];
export type PostedMessage = Schemas["PostedMessage"];
export type WhenBusy = PostedMessage["when_busy"];

/** One thing that the agent asks. It can always be answered in free text. */
export interface Question {
  id: string;
  question: string;
  /** A short label. */
  header?: string;
  options?: { label: string; description?: string }[];
  /** It takes more than one answer. */
  multiple?: boolean;
}

/** By each question's id, the labels that were chosen, or free text. */
export type Answers = Record<string, string | string[]>;

/** A call of kind `question`. */
export type QuestionCall = Omit<Call, "kind" | "input"> & { kind: "question"; input: { questions: Question[] } };

export const isQuestion = (call: Call | ChatEvent): call is QuestionCall =>
  call.type === "call.requested" && call.kind === "question";

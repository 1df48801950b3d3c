import {
  HARNESS_V1_BUILTIN_TOOLS,
  type HarnessV1BuiltinTool,
  type HarnessV1BuiltinToolName,
  type HarnessV1BuiltinToolUseKind,
  type HarnessV1QuestionsTool,
} from "@ai-sdk/harness";
import { z } from "zod/v4";
import type { Schemas } from "../types.js";

/** A tool's input also has whatever else its CLI reports. */
type Builtin<Input> = HarnessV1BuiltinTool<Input & Record<string, unknown>>;

/** The CLIs' tools that have a common name. A field is optional if some CLI does not report it. */
export type BerthBuiltinTools = {
  bash: Builtin<{ command: string }>;
  write: Builtin<{ file_path: string; content?: string }>;
  edit: Builtin<{ file_path: string; old_string?: string; new_string?: string }>;
  read: Builtin<{ file_path?: string }>;
  grep: Builtin<{ pattern?: string }>;
  glob: Builtin<{ pattern?: string }>;
  webSearch: Builtin<{ query?: string }>;
  askUserQuestions: HarnessV1QuestionsTool;
};

function builtin<Input>(
  commonName: HarnessV1BuiltinToolName,
  toolUseKind: HarnessV1BuiltinToolUseKind,
  inputSchema: z.ZodType<Input>,
): HarnessV1BuiltinTool<Input> {
  const { description } = HARNESS_V1_BUILTIN_TOOLS[commonName];
  return {
    description,
    inputSchema,
    outputSchema: z.unknown(),
    commonName,
    toolUseKind,
  };
}

const [text, maybe] = [z.string(), z.string().optional()];

export const builtinTools: BerthBuiltinTools = {
  bash: builtin("bash", "bash", z.looseObject({ command: text })),
  write: builtin("write", "edit", z.looseObject({ file_path: text, content: maybe })),
  edit: builtin("edit", "edit", z.looseObject({ file_path: text, old_string: maybe, new_string: maybe })),
  read: builtin("read", "readonly", z.looseObject({ file_path: maybe })),
  grep: builtin("grep", "readonly", z.looseObject({ pattern: maybe })),
  glob: builtin("glob", "readonly", z.looseObject({ pattern: maybe })),
  webSearch: builtin("webSearch", "readonly", z.looseObject({ query: maybe })),
  askUserQuestions: HARNESS_V1_BUILTIN_TOOLS.askUserQuestions,
};

/** The CLIs' own names for the tools that only read. */
export const readers = {
  read: /^(read|read_file)$/i,
  grep: /^(grep|grep_search)$/i,
  glob: /^glob$/i,
  webSearch: /^(google_)?web_?search$/i,
};

/** The common name of a CLI's tool, if it has one. */
export function commonNameOf(kind: Schemas["ToolStarted"]["kind"], name: string): string | undefined {
  if (kind === "command") return "bash";
  if (kind === "edit") return /^write/i.test(name) ? "write" : "edit";
  return kind === "other" ? Object.entries(readers).find(([, names]) => names.test(name))?.[0] : undefined;
}

const commonKeys = new Map([
  ["path", "file_path"],
  ["filePath", "file_path"],
  ["oldString", "old_string"],
  ["newString", "new_string"],
]);

/** A tool's input, with the keys that go with its common name. */
export function commonInputOf(commonName: string, input: object): object {
  if (!/^(read|write|edit)$/.test(commonName)) return input;
  return Object.fromEntries(Object.entries(input).map(([key, value]) => [commonKeys.get(key) ?? key, value]));
}

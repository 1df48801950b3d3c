import type {
  LanguageModelV3CallOptions,
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ToolCallPart,
  LanguageModelV3ToolResultOutput,
  SharedV3Warning,
} from "@ai-sdk/provider";
import { fromBase64, toBase64 } from "../bytes.js";
import { BerthError } from "../http.js";
import type { Answer, Effort, Schemas } from "../types.js";

/** What an agent needs of the AI SDK's prompt. */
export interface Prompt {
  system: string | undefined;
  /** What was said before the user's last message. */
  history: Schemas["EarlierMessage"][];
  text: string;
  files: LanguageModelV3FilePart[];
  /** The tool calls since that message. */
  calls: LanguageModelV3ToolCallPart[];
  /** The results and approvals with which the prompt ends, by call. If there are any, it continues a turn. */
  answers: Map<string, Answer>;
}

export function readPrompt(prompt: LanguageModelV3Prompt): Prompt {
  const messages = prompt.filter((message) => message.role !== "system");
  const at = messages.map((message) => message.role).lastIndexOf("user");
  const [user, last] = [messages[at], messages.at(-1)];
  if (user?.role !== "user" || last?.role === "assistant") {
    throw new BerthError("invalid_request", "The prompt must end with a message of the user's, or with tool results.");
  }
  const system = prompt.flatMap((message) => (message.role === "system" ? [message.content] : []));
  const answers = new Map<string, Answer>();
  for (const part of last?.role === "tool" ? last.content : []) {
    if (part.type === "tool-result") answers.set(part.toolCallId, answerOf(part.output));
    else answers.set(part.approvalId, part.approved ? { approved: true } : { approved: false, error: part.reason });
  }
  return {
    system: system.length > 0 ? system.join("\n\n") : undefined,
    history: messages
      .slice(0, at)
      .flatMap(({ role, ...rest }) => (role === "tool" ? [] : [{ role, text: textOf(rest.content) }]))
      .filter((message) => message.text),
    text: textOf(user.content),
    files: user.content.filter((part) => part.type === "file"),
    calls: messages
      .slice(at)
      .flatMap((message) => (message.role === "assistant" ? message.content : []))
      .filter((part) => part.type === "tool-call"),
    answers,
  };
}

const textOf = (content: Exclude<LanguageModelV3Message["content"], string>): string =>
  content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");

export function answerOf(output: LanguageModelV3ToolResultOutput): Answer {
  switch (output.type) {
    case "text":
    case "json":
      return { output: output.value ?? null };
    case "content":
      return { output: contentOf(output.value) };
    case "execution-denied":
      return { error: `The user denied this. ${output.reason ?? ""}`.trim() };
    default:
      return {
        error: (typeof output.value === "string" ? output.value : JSON.stringify(output.value)) || "It failed.",
      };
  }
}

/** A part of a tool's result, in any version of `ai`. */
interface ResultPart {
  type: string;
  text?: string;
  mediaType?: string;
  url?: string;
  data?: string | { data?: string | Uint8Array; url?: URL; text?: string };
}

/** An MCP result if there are images, which the server shows to the model, and otherwise text. */
function contentOf(parts: ResultPart[]): unknown {
  const content = parts.map(({ type, mediaType = "", ...part }) => {
    const { data, url, text } = typeof part.data === "object" ? part.data : { ...part, data: part.data };
    const inline = data ?? (String(url).startsWith("data:") ? String(url) : undefined);
    if (inline !== undefined && (/^image/.test(mediaType) || /^image/.test(type) || /^data:image/.test(String(url)))) {
      return {
        type: "image",
        data: typeof inline === "string" ? inline : toBase64(inline),
        mimeType: mediaType || "image",
      };
    }
    const about = [type, mediaType, inline === undefined && url?.toString()].filter(Boolean).join(" ");
    return { type: "text", text: text ?? `[${about}]` };
  });
  return content.some((part) => part.type === "image") ? { content } : content.map((part) => part.text).join("\n");
}

/** The id that a provider put on its calls, if it is one that the provider generated, and so cannot be guessed. */
export function generatedId({ calls }: Prompt, provider: string, key: string): string | undefined {
  const id = calls.at(-1)?.providerOptions?.[provider]?.[key];
  return typeof id === "string" && /^ai_[0-9a-f]{32}$/.test(id) ? id : undefined;
}

/** A file's bytes, or where they are. `ai` 7 may wrap them, also for a model of version 3. */
export function dataOf({ data }: LanguageModelV3FilePart): Uint8Array<ArrayBuffer> | URL {
  const tagged = data as { type?: string; data?: typeof data; url?: URL; text?: string };
  if (tagged.type === "reference") {
    throw new BerthError(
      "invalid_request",
      "berth cannot read a file that a provider holds. Give its data or its URL.",
    );
  }
  const inner = tagged.data ?? tagged.url ?? (tagged.text === undefined ? data : new TextEncoder().encode(tagged.text));
  return inner instanceof URL ? inner : typeof inner === "string" ? fromBase64(inner) : new Uint8Array(inner);
}

const settings = [
  "maxOutputTokens",
  "temperature",
  "stopSequences",
  "topP",
  "topK",
  "presencePenalty",
  "frequencyPenalty",
  "seed",
] as const;

export const unsupported = (feature: string, details?: string): SharedV3Warning => ({
  type: "unsupported",
  feature,
  details,
});

/** The CLI calls the model, with settings of its own. */
export function warningsOf(options: LanguageModelV3CallOptions): SharedV3Warning[] {
  const features: string[] = settings.filter((name) => options[name] !== undefined);
  if (reasoningOf(options) === "none") features.push("reasoning");
  if (/^(required|tool)$/.test(options.toolChoice?.type ?? "")) features.push("toolChoice");
  for (const tool of options.tools ?? []) if (tool.type !== "function") features.push(`the tool ${tool.name}`);
  return features.map((feature) => unsupported(feature));
}

const reasoningOf = (options: object): string | undefined => (options as { reasoning?: string }).reasoning; // from `ai` 7

const efforts: Record<string, Effort> = {
  none: "low",
  minimal: "low",
  low: "low",
  medium: "medium",
  high: "high",
  xhigh: "xhigh",
};

/** The effort that is nearest to a call's `reasoning`. */
export const effortOf = (options: LanguageModelV3CallOptions): Effort | undefined =>
  efforts[reasoningOf(options) ?? ""];

import type { HarnessV1StreamPart as Part } from "@ai-sdk/harness";
import type { LanguageModelV3StreamPart } from "@ai-sdk/provider";
import type { Chat } from "../chat.js";
import { mayAsk } from "../provider/approvals.js";
import { Mapper } from "../provider/parts.js";
import { isTransient, retry } from "../retry.js";
import { type Call, type ChatEvent, type Schemas, isQuestion } from "../types.js";
import { questionsOf, questionsTool } from "./questions.js";
import { commonInputOf, commonNameOf } from "./tools.js";

/** Each becomes two parts of the app's message, and an install that git does not ignore may change 100,000 files. */
const maxFileChanges = 1000;

/** The provider's parts for a turn's events, in the contract's form, and with its names for the CLI's tools. */
export class Translator {
  readonly #mapper: Mapper;
  readonly #hostTools: string[];
  readonly #commonNames = new Map<string, string | undefined>(); // by tool id

  constructor(chat: Schemas["Chat"], hostTools: string[]) {
    this.#mapper = new Mapper({ after: 0, mayAsk: mayAsk(chat), metadata: { berth: { chatId: chat.id } } });
    this.#hostTools = hostTools;
  }

  next(event: ChatEvent): Part[] {
    if (event.type === "tool.started") this.#name(event.id, event.kind, event.name);
    return this.#convert(this.#mapper.next(event));
  }

  /** The parts that put a call to the host. */
  ask(call: Call): Part[] {
    const shown = isQuestion(call) ? { ...call, name: questionsTool, input: questionsOf(call) } : call;
    return this.#convert(this.#mapper.pause(shown)).filter((part) => part.type !== "finish");
  }

  /** Ends the open block of text or reasoning. */
  close(): Part[] {
    return this.#convert(this.#mapper.close());
  }

  /** The name under which the tool that an approval holds up is shown. */
  toolOf({ tool_id = "", name }: Call): string {
    return this.#commonNames.get(tool_id) ?? name;
  }

  #name(id: string, kind: Schemas["ToolStarted"]["kind"], nativeName: string): void {
    const name = commonNameOf(kind, nativeName);
    if (name && !this.#hostTools.includes(name)) this.#commonNames.set(id, name); // The host's has its own schema.
  }

  #convert(parts: Iterable<LanguageModelV3StreamPart>): Part[] {
    return Array.from(parts, (part): Part => {
      if (part.type === "finish") {
        const { finishReason, usage, providerMetadata } = part;
        return { type: "finish", finishReason, totalUsage: usage, harnessMetadata: providerMetadata } as Part;
      }
      if (part.type !== "tool-call" && part.type !== "tool-result") return part as Part;
      const toolName = this.#commonNames.get(part.toolCallId);
      if (!toolName) return part;
      if (part.type === "tool-result") return { ...part, toolName, dynamic: undefined };
      const input = JSON.stringify(commonInputOf(toolName, JSON.parse(part.input) as object));
      return { ...part, toolName, nativeName: part.toolName, input, dynamic: undefined };
    });
  }
}

/** What a turn has done to the files, by any means. A turn whose files could not be saved has no diff. */
export async function fileChanges(chat: Chat, turn: number): Promise<Part[]> {
  const { files } = await retry(() => chat.diffSummary({ turn }), isTransient).catch(() => ({ files: [] }));
  const change = (event: "create" | "modify" | "delete", path: string): Part => ({
    type: "file-change",
    event,
    path: `/workspace/${path}`,
  });
  return files.slice(0, maxFileChanges).flatMap(({ status, path, old_path }) => {
    if (old_path) return [change("delete", old_path), change("create", path)];
    return change(status === "added" ? "create" : status === "deleted" ? "delete" : "modify", path);
  });
}

import type {
  JSONObject,
  JSONValue,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart as Part,
  LanguageModelV3Usage,
  SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import { BerthError } from "../http.js";
import type { Call, ChatEvent, Schemas } from "../types.js";
import { defined } from "./agent.js";
import { AppendOnlyText } from "./text.js";

export interface PartsOptions {
  /** The last event that an earlier step has shown. */
  after: number;
  /** The kinds of tool that may wait for approval. */
  mayAsk: Schemas["ToolStarted"]["kind"][];
  /** Whether the caller is to answer a call. The step then ends there. */
  handles: (call: Call) => boolean | Promise<boolean>;
  /** Whether the caller has a tool of a call's name. The AI SDK takes a call of any other only as the provider's own. */
  declares?: (call: Call) => boolean;
  /** Is attached to each call, and comes back with its result. */
  metadata: SharedV3ProviderMetadata;
  /** The names of the tools that earlier steps have shown, by id. */
  names?: Map<string, string>;
}

/** Tools that only make a call to the client, or give the plan or the result. That is shown in their place. */
const shownOtherwise =
  /^(client\.|browser_tool_relay\.(getFormSnapshot|executeFormActions)$|berth(_builtin)?\.(ask_questions|update_plan|submit_result)$)/;

/** berth fails such a turn, but to the AI SDK these are no errors. */
const earlyEndings = { length: "length", content_filter: "content-filter" } as const;

/** Turns a turn's events into one step of the AI SDK's. The last part is always one `finish`, unless it throws. */
export async function* toParts(events: AsyncIterable<ChatEvent>, options: PartsOptions): AsyncGenerator<Part, void> {
  const mapper = new Mapper(options);
  for await (const event of events) {
    const isNew = event.seq > options.after;
    if (event.type === "call.requested" && isNew && (await options.handles(event))) return yield* mapper.pause(event);
    const parts = [...mapper.next(event)];
    if (isNew) yield* parts;
    else mapper.open = undefined;
    if (event.type === "turn.finished") return;
  }
  throw new BerthError("unfinished", "The stream was cut before the turn had ended.");
}

type Shown = Pick<Schemas["ToolStarted"], "id" | "name" | "parent_id" | "diff"> & { input: unknown };

/** Turns each of a turn's events into parts. It must see them all, from the first. */
export class Mapper {
  open: { kind: "text" | "reasoning"; id: string; block: string } | undefined;
  readonly #text = new AppendOnlyText();
  readonly #names: Map<string, string>;
  /** Tools that are not shown until their approval is requested: the AI SDK sends no approval while another tool runs. */
  readonly #deferred = new Map<string, Schemas["ToolStarted"]>();
  readonly #approvalTools = new Map<string, string>(); // tool ids, by the id of an earlier step's approval
  readonly #denials = new Map<string, string | undefined>(); // by tool id: why it was denied with no call

  constructor(readonly options: Omit<PartsOptions, "handles">) {
    this.#names = new Map(options.names);
  }

  *next(event: ChatEvent): Generator<Part, void> {
    const added = this.#text.next(event);
    if (added)
      yield* this.#delta(
        "text",
        "",
        event.seq,
        (added.newParagraph && this.open?.kind === "text" ? "\n\n" : "") + added.text,
      );
    switch (event.type) {
      case "reasoning.delta":
        return yield* this.#delta("reasoning", event.id, event.seq, event.text);
      case "tool.started":
        if (event.kind === "mcp" && shownOtherwise.test(event.name)) return;
        if (this.options.mayAsk.includes(event.kind)) this.#deferred.set(event.id, event);
        else yield* this.#show(event);
        return;
      case "approval.decided": {
        const deferred = this.#deferred.get(event.tool_id);
        if (deferred) yield* this.#show(deferred);
        this.#denials.set(event.tool_id, event.error);
        return;
      }
      case "call.requested":
        if (event.tool_id) yield* this.#showForApproval(event, event.tool_id);
        return;
      case "call.answered":
        // The AI SDK shows a denial of its own making by itself.
        if (event.approved === false && !event.reason) this.#names.delete(this.#approvalTools.get(event.id) ?? "");
        return;
      case "tool.finished": {
        const { id, output, exit_code, is_error, diff } = event;
        const deferred = this.#deferred.get(id);
        if (deferred) yield* this.#show(deferred);
        const failure = this.#denials.get(id) || output || "The tool failed.";
        return yield* this.#result(id, is_error ? failure : { output, exit_code, ...(diff && { diff }) }, is_error);
      }
      case "plan.updated": {
        const id = `plan_${event.turn}_${event.seq}`;
        yield* this.#show({ id, name: "plan", input: { steps: event.steps } });
        return yield* this.#result(id, {}, false);
      }
      case "subagent.text":
      case "subagent.reasoning": {
        const [id, type] = [`subagent_${event.turn}_${event.seq}`, event.type.slice("subagent.".length)];
        yield* this.#show({ id, name: "subagent", input: { type, parent_id: event.parent_id, text: event.text } });
        return yield* this.#result(id, {}, false);
      }
      case "artifact": {
        const { path, size, media_type, url } = event;
        const id = `artifact_${event.turn}_${event.seq}`;
        yield* this.#show({ id, name: "artifact", input: { path } });
        return yield* this.#result(id, { path, size, media_type, url }, false);
      }
      case "turn.finished":
        return yield* this.#finish(event);
    }
  }

  *pause(call: Call): Generator<Part, void> {
    const providerMetadata = this.options.metadata;
    yield* this.close();
    if (call.tool_id) {
      yield* this.#showForApproval(call, call.tool_id);
      yield { type: "tool-approval-request", approvalId: call.id, toolCallId: call.tool_id };
    } else {
      const input = JSON.stringify(call.input);
      const own = this.options.declares?.(call) === false && { providerExecuted: true, dynamic: true };
      yield { type: "tool-call", toolCallId: call.id, toolName: call.name, input, providerMetadata, ...own };
    }
    yield finish({ unified: "tool-calls", raw: undefined }, providerMetadata);
  }

  *#showForApproval(call: Call, toolId: string): Generator<Part, void> {
    if (call.seq <= this.options.after) this.#approvalTools.set(call.id, toolId);
    const { name = call.name, parent_id } = this.#deferred.get(toolId) ?? {};
    yield* this.#show({ id: toolId, name, input: call.input, parent_id, diff: call.diff });
  }

  *#delta(kind: "text" | "reasoning", block: string, seq: number, delta: string): Generator<Part, void> {
    if (this.open?.kind !== kind || this.open.block !== block) {
      yield* this.close();
      this.open = { kind, block, id: `${kind}_${seq}` };
      yield { type: `${kind}-start`, id: this.open.id };
    }
    yield { type: `${kind}-delta`, id: this.open.id, delta };
  }

  /** Ends the open block of text or reasoning. */
  *close(): Generator<Part, void> {
    if (this.open) yield { type: `${this.open.kind}-end`, id: this.open.id };
    this.open = undefined;
  }

  *#show({ id, name, input, parent_id, diff }: Shown): Generator<Part, void> {
    this.#deferred.delete(id);
    this.#names.set(id, name);
    yield* this.close();
    yield {
      type: "tool-call",
      toolCallId: id,
      toolName: name,
      input: JSON.stringify(input),
      providerExecuted: true,
      dynamic: true,
      providerMetadata: this.#metadata({ parent_id, diff }),
    };
  }

  #metadata(more: JSONObject): SharedV3ProviderMetadata {
    const { metadata } = this.options;
    return { ...metadata, berth: { ...metadata.berth, ...defined(more) } };
  }

  *#result(toolCallId: string, result: NonNullable<JSONValue>, isError: boolean): Generator<Part, void> {
    const toolName = this.#names.get(toolCallId);
    if (toolName !== undefined) yield { type: "tool-result", toolCallId, toolName, result, isError, dynamic: true };
  }

  *#finish({ status, error, finish_reason: raw, usage, context }: Schemas["TurnFinished"]): Generator<Part, void> {
    yield* this.close();
    const early = raw && earlyEndings[raw];
    if (error && !early) yield { type: "error", error: new BerthError(error.code, error.message) };
    const unified = early ?? ({ completed: "stop", failed: "error", cancelled: "other" } as const)[status];
    const metadata = this.#metadata({ context, cost_usd: usage?.cost_usd, estimated: usage?.estimated });
    yield finish({ unified, raw: raw ?? status }, metadata, usage);
  }
}

/** Ends the step of a message that was cancelled before its turn began, as a cancelled turn's ends. */
export const cancelled = (metadata: SharedV3ProviderMetadata): Part =>
  finish({ unified: "other", raw: "cancelled" }, metadata);

/** Usage is known only at a turn's end, so the last step has that of all. */
export function finish(
  finishReason: LanguageModelV3FinishReason,
  providerMetadata?: SharedV3ProviderMetadata,
  tokens?: Schemas["Usage"],
): Part {
  const cacheWrite = tokens?.cache_write_tokens ?? 0;
  const usage: LanguageModelV3Usage = {
    inputTokens: {
      total: tokens?.input_tokens,
      noCache: tokens && tokens.input_tokens - tokens.cached_input_tokens - cacheWrite,
      cacheRead: tokens?.cached_input_tokens,
      cacheWrite: tokens && cacheWrite,
    },
    outputTokens: {
      total: tokens?.output_tokens,
      text: tokens && tokens.output_tokens - tokens.reasoning_tokens,
      reasoning: tokens?.reasoning_tokens,
    },
  };
  return { type: "finish", finishReason, usage, providerMetadata };
}

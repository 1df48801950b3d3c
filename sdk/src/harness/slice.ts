import type {
  HarnessV1ContinueTurnOptions,
  HarnessV1PromptControl,
  HarnessV1StreamPart as Part,
} from "@ai-sdk/harness";
import type { LanguageModelV3ToolResultOutput } from "@ai-sdk/provider";
import type { Chat } from "../chat.js";
import { BerthError, failsWith } from "../http.js";
import { answerOf } from "../provider/prompt.js";
import { resultAsText } from "../provider/result.js";
import { settle } from "../provider/turn.js";
import type { StreamOptions } from "../resume.js";
import { isTransient, pause, retry } from "../retry.js";
import type { Answer, Call, ChatEvent, QuestionCall, Schemas } from "../types.js";
import type { Cursor } from "./cursor.js";
import { Translator, fileChanges } from "./parts.js";
import type { Permissions } from "./permissions.js";
import { answerTo, questionsTool } from "./questions.js";
import { type Finish, Steps } from "./steps.js";

type ToolResult = Parameters<HarnessV1PromptControl["submitToolResult"]>[0];

/** What the host has said to a call. */
interface Reply {
  /** Settles once berth has it. */
  sent: Promise<void>;
  result?: ToolResult;
}

export interface SliceOptions extends HarnessV1ContinueTurnOptions, Pick<StreamOptions, "resumeWindow"> {
  chat: Chat;
  permissions: Permissions;
}

/**
 * One reading of a turn, from a cursor up to the turn's end or a suspension.
 *
 * `HarnessAgent` may stop reading at any call, and does not say so. So nothing is emitted after a call until it has
 * its answer, and the cursor stays before it. The next slice shows it again, which the contract expects.
 */
export class Slice implements HarnessV1PromptControl {
  readonly done: Promise<void>;
  readonly #options: SliceOptions;
  readonly #steps: Steps;
  readonly #reading = new AbortController(); // ends with a suspension or an abort
  readonly #replies = new Map<string, Reply>();
  #wake = (): void => undefined;
  #cursor: Cursor;
  #steering: Promise<unknown> = Promise.resolve();
  #ended = false;
  #suspended = false;

  constructor(cursor: Cursor, options: SliceOptions) {
    this.#cursor = cursor;
    this.#options = options;
    this.#steps = new Steps(options.emit);
    this.done = this.#run();
  }

  submitToolResult(result: ToolResult): Promise<void> {
    return this.#reply(result.toolCallId, () => this.#answerOf(result), result);
  }

  submitToolApproval({ approvalId, approved, reason }: { approvalId: string; approved: boolean; reason?: string }) {
    return this.#reply(approvalId, () => (approved ? { approved } : { approved, error: reason }));
  }

  async submitUserMessage(message: string): Promise<void> {
    if (this.#ended) throw new BerthError("invalid_request", "The turn has ended, so there is none to steer.");
    const posted = this.#steering.then(async () => {
      const { id, seq } = await this.#options.chat.post({ message, when_busy: "steer" });
      this.#cursor = { ...this.#cursor, steer: { id, seq } };
    });
    this.#steering = posted.catch(() => undefined);
    await posted;
  }

  /** Stops reading, if it has not yet, and returns how far the host has come. The turn goes on. */
  async suspend(): Promise<Cursor> {
    this.#suspended ||= !this.#reading.signal.aborted; // An abort that came first must still cancel the turn.
    this.#reading.abort();
    this.#wake();
    await Promise.allSettled([this.done, this.#steering]);
    await pause(0); // The host reads what is emitted, and so lets go of a pin unless it has stopped there.
    return { ...(this.#steps.pinned ?? this.#cursor), steer: this.#cursor.steer };
  }

  async #run(): Promise<void> {
    const { chat, abortSignal, emit } = this.#options;
    emit({ type: "stream-start" });
    try {
      const info = await this.#request(() => chat.get());
      while (!this.#ended) await this.#readTurn(info);
    } catch (error) {
      if (this.#suspended) return this.#steps.cut(this.#cursor);
      this.#ended = true;
      await this.#steering;
      // The host takes the turn for ended, so it must not go on unseen. Nor must a steering message begin another.
      await chat.cancel({ turn: this.#cursor.turn, queue: "clear" }).catch(() => undefined);
      if (this.#cursor.steer) await chat.cancel({ message_id: this.#cursor.steer.id }).catch(() => undefined);
      abortSignal?.throwIfAborted();
      throw error;
    }
  }

  /** Emits the rest of the cursor's turn. */
  async #readTurn(info: Schemas["Chat"]): Promise<void> {
    const { chat, tools } = this.#options;
    const { seq: shown, turn = 0 } = this.#cursor;
    const translator = new Translator(
      info,
      tools.map(({ name }) => name),
    );
    const { first_seq } = await this.#request(() => chat.turn(turn));
    let after = Math.min(shown, first_seq - 1);
    try {
      for (;;) {
        const stop = await this.#readToStop(translator, after, shown);
        if (stop.type === "turn.finished") return await this.#finish(translator, stop, stop.seq <= shown);
        await this.#serve(translator, stop, info);
        after = stop.seq;
      }
    } catch (error) {
      this.#add(translator.close());
      throw error;
    }
  }

  /** Emits the events after `shown`, up to the turn's next call or its end. The earlier ones only inform the translator. */
  async #readToStop(translator: Translator, after: number, shown: number): Promise<Call | Schemas["TurnFinished"]> {
    const { chat, abortSignal, resumeWindow, responseFormat } = this.#options;
    const abort = (): void => this.#reading.abort();
    if (abortSignal?.aborted) abort();
    abortSignal?.addEventListener("abort", abort);
    try {
      const events = chat.follow(after, { signal: this.#reading.signal, resumeWindow });
      for await (const event of responseFormat?.type === "json" ? resultAsText(events) : events) {
        const isOurs = event.turn === this.#cursor.turn;
        if (isOurs && (event.type === "turn.finished" || (event.type === "call.requested" && event.seq > shown))) {
          return event;
        }
        const parts = [...(isOurs ? translator.next(event) : []), ...compaction(event, isOurs)];
        if (event.seq <= shown) translator.close();
        else this.#add(parts, event);
      }
      throw new BerthError("unfinished", "The stream was cut before the turn had ended.");
    } finally {
      // Some servers abort a request's signal after its response, and a turn that waits for a call must outlive that.
      abortSignal?.removeEventListener("abort", abort);
    }
  }

  /** Puts a call to the host, and waits for its answer. */
  async #serve(translator: Translator, call: Call, info: Schemas["Chat"]): Promise<void> {
    const { chat, permissions, abortSignal } = this.#options;
    if (permissions.grants(call, translator.toolOf(call), info)) {
      await this.#request(() => settle(chat, call.id, { approved: true }));
      return this.#add(translator.next(call), call);
    }
    this.#add(translator.close());
    if ((await this.#request(() => chat.calls())).some(({ id }) => id === call.id)) {
      this.#steps.setApart(this.#cursor);
      const parts = translator.ask(call);
      this.#add(parts);
      const { sent, result } = await this.#replyTo(call);
      await sent;
      abortSignal?.throwIfAborted();
      if (result) this.#add(echo(parts, result));
    } else {
      this.#add(translator.next(call)); // It has expired, or has its answer already.
    }
    // If the host had stopped at the call, it has ended that step itself, and drops all content up to this end.
    this.#cursor = { ...this.#cursor, seq: call.seq };
    this.#steps.end(this.#cursor);
  }

  /** Ends the host's turn with berth's, unless a steering message has missed that, and so has begun the next. */
  async #finish(translator: Translator, event: Schemas["TurnFinished"], isShown: boolean): Promise<void> {
    const parts = translator.next(event);
    const finish = parts.pop() as Finish;
    if (!isShown) {
      this.#add(parts.filter((part) => part.type !== "error"));
      this.#add(await fileChanges(this.#options.chat, event.turn), event);
    }
    for (const part of parts) if (part.type === "error") throw part.error;
    this.#ended = true; // No steering message is taken meanwhile.
    this.#ended = !(await this.#isSteeredOn(event.turn));
    if (!this.#ended) this.#cursor = { ...this.#cursor, turn: event.turn + 1 };
    this.#steps.end(this.#cursor, isShown ? { finishReason: finish.finishReason } : finish);
    if (this.#ended) this.#steps.finish(finish);
  }

  /** Whether the last steering message belongs to a later turn. */
  async #isSteeredOn(turn: number): Promise<boolean> {
    const { chat, resumeWindow } = this.#options;
    await this.#steering;
    if (!this.#cursor.steer) return false;
    const events = chat.followMessage(this.#cursor.steer, { resumeWindow });
    const taken = (await events.next().catch(failsWith("message_withdrawn")))?.value;
    await events.return();
    return !!taken && taken.turn > turn;
  }

  /** Emits parts. With the event that they stand for, it moves the cursor there. */
  #add(parts: Part[], event?: ChatEvent): void {
    const before = this.#cursor;
    if (event) this.#cursor = { ...before, seq: event.seq };
    this.#steps.add(parts, before, this.#cursor, event?.type === "tool.finished");
  }

  #reply(id: string, answer: () => Answer | Promise<Answer>, result?: ToolResult): Promise<void> {
    const { chat, abortSignal, resumeWindow } = this.#options;
    const send = async (): Promise<void> => settle(chat, id, await answer());
    // After an abort, a tool's result is only its own failure, and the agent is not to go on with that.
    const sent = abortSignal?.aborted ? Promise.resolve() : retry(send, isTransient, { resumeWindow });
    this.#replies.set(id, { sent, result });
    this.#wake();
    return sent;
  }

  async #replyTo({ id }: Call): Promise<Reply> {
    for (;;) {
      const reply = this.#replies.get(id);
      if (reply) return reply;
      this.#reading.signal.throwIfAborted();
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }

  async #answerOf({ toolCallId, output, isError, toolResult }: ToolResult): Promise<Answer> {
    if (toolResult?.toolName === questionsTool && !isError) {
      return answerTo((await this.#options.chat.call(toolCallId)) as QuestionCall, output);
    }
    const isDenial = (output as { type?: unknown } | undefined)?.type === "execution-denied";
    const typed = toolResult?.output ?? (isDenial ? output : { type: isError ? "error-json" : "json", value: output });
    return answerOf(typed as LanguageModelV3ToolResultOutput);
  }

  #request<T>(request: () => Promise<T>): Promise<T> {
    return retry(request, isTransient, { signal: this.#reading.signal, resumeWindow: this.#options.resumeWindow });
  }
}

/** The host shows its own tool's result only once that comes back. */
function echo(asked: Part[], { toolCallId, output = null, isError }: ToolResult): Part[] {
  return asked
    .filter((part) => part.type === "tool-call")
    .map(({ toolName }) => ({ type: "tool-result", toolCallId, toolName, result: output, isError }) as Part);
}

/** A compaction that was asked for is a turn of its own. No CLI gives its summary. */
function compaction(event: ChatEvent, isOurs: boolean): Part[] {
  if (event.type !== "notice" || event.code !== "compacted") return [];
  return [{ type: "compaction", trigger: isOurs ? "auto" : "manual", summary: "" }];
}

import type { HarnessV1StreamPart as Part } from "@ai-sdk/harness";
import type { Cursor } from "./cursor.js";

export type Finish = Extract<Part, { type: "finish" }>;
type Usage = Finish["totalUsage"];

/**
 * Under `stopWhen`, `HarnessAgent` reads past a step's end before it suspends the turn, and drops what it has read. It
 * says so only by a `pin` under this symbol of the step's last part.
 */
const checkpoint = Symbol.for("vercel.ai.harness.sandboxChannelEventCheckpoint");

/** berth knows the usage only at a turn's end. */
const unknownUsage: Usage = {
  inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
  outputTokens: { total: undefined, text: undefined, reasoning: undefined },
};

/** Divides a turn's parts into steps. One ends when its tools have, or when the model goes on beside them. */
export class Steps {
  /** Where the turn is to go on from, if that is not after the last part. */
  pinned: Cursor | undefined;
  readonly #emit: (part: Part) => void;
  readonly #running = new Set<string>(); // tool ids
  #hasContent = false;
  #hasResult = false;
  #inBlock = false;
  #total = unknownUsage;

  constructor(emit: (part: Part) => void) {
    this.#emit = emit;
  }

  /**
   * Emits the parts of one event, which leads from the cursor `before` to `after`. Only a result for which the model
   * has waited can end a step: after an artifact, say, the answer must still be the last step's text.
   */
  add(parts: Part[], before: Cursor, after: Cursor, isAwaited: boolean): void {
    for (const part of parts) {
      const starts = part.type === "text-start" || part.type === "reasoning-start";
      if (starts && this.#hasResult) this.end(before);
      if (starts || part.type === "text-end" || part.type === "reasoning-end") this.#inBlock = starts;
      if (part.type === "tool-call") this.#running.add(part.toolCallId);
      if (part.type === "tool-result") this.#running.delete(part.toolCallId);
      this.#hasResult ||= isAwaited;
      this.#hasContent = true;
      this.#emit(part);
    }
    if (isAwaited && this.#hasResult && this.#running.size === 0 && !this.#inBlock) this.end(after);
  }

  /** Ends a step, also an empty one. With `finish`, it is the last of one of berth's turns. */
  end(cursor: Cursor, finish: Partial<Finish> = {}): void {
    const { finishReason = { unified: "tool-calls", raw: undefined }, totalUsage: usage = unknownUsage } = finish;
    const pin = () => {
      this.pinned = cursor;
      return () => void (this.pinned = undefined);
    };
    const part: Part = { type: "finish-step", finishReason, usage, harnessMetadata: finish.harnessMetadata };
    this.#emit(Object.defineProperty(part, checkpoint, { value: { pin } }));
    this.#hasContent = this.#hasResult = false;
    this.#total = {
      inputTokens: sum(this.#total.inputTokens, usage.inputTokens),
      outputTokens: sum(this.#total.outputTokens, usage.outputTokens),
    };
  }

  /** Ends the step if a tool of its runs. `useChat` sends an approval only when the last step has no such tool. */
  setApart(cursor: Cursor): void {
    if (this.#hasContent && this.#running.size > 0) this.end(cursor);
  }

  /** Ends a step that a suspension cuts short. `HarnessAgent` would leave its content out of the result. */
  cut(cursor: Cursor): void {
    if (this.#hasContent) this.end(cursor, { finishReason: { unified: "other", raw: "suspended" } });
  }

  /** Ends the turn, with the usage of all its steps. */
  finish(finish: Finish): void {
    this.#emit({ ...finish, totalUsage: this.#total });
  }
}

function sum<T extends Record<string, number | undefined>>(a: T, b: T): T {
  const counts = Object.entries(b).map(([name, count]) => [
    name,
    count === undefined ? a[name] : count + (a[name] ?? 0),
  ]);
  return Object.fromEntries(counts) as T;
}

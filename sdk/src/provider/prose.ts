import type { ChatEvent } from "../types.js";

interface Block {
  id: string;
  text: string;
  /** Sent for an earlier attempt, and not yet repeated. */
  ahead: string;
}

/**
 * Turns an answer's blocks into a text that only grows, since the AI SDK cannot take back what it has been sent. When a
 * reply is retried, what repeats is held back. If the two part ways, the new one follows whole, as a paragraph.
 */
export class Prose {
  #blocks: Block[] = [];
  #retracted: string[] = [];

  /** Returns the text to send for an event. `fresh` says that it begins a paragraph. */
  next(event: ChatEvent): { text: string; fresh: boolean } | undefined {
    if (event.type === "text.delta") return this.#add(event.id, event.text);
    if (event.type === "tool.started") [this.#blocks, this.#retracted] = [[], []];
    if (event.type === "block.retracted") {
      const dropped = this.#blocks.filter((block) => block.id === event.id);
      this.#retracted.push(...dropped.map((block) => block.text + block.ahead));
      this.#blocks = this.#blocks.filter((block) => block.id !== event.id);
    }
    return undefined;
  }

  #add(id: string, text: string): { text: string; fresh: boolean } | undefined {
    let block = this.#blocks.at(-1);
    const first = block?.id !== id;
    if (!block || first) this.#blocks.push((block = { id, text: "", ahead: this.#retracted.shift() ?? "" }));
    const { ahead } = block;
    block.text += text;
    block.ahead = ahead.startsWith(text) ? ahead.slice(text.length) : "";
    if (ahead.startsWith(text)) return undefined;
    if (text.startsWith(ahead) && (ahead || !first)) return { text: text.slice(ahead.length), fresh: false };
    return { text: block.text, fresh: true };
  }
}

/** Holds text back until it is final, and so drops what is retracted. For a caller that does not stream. */
export async function* settled(events: AsyncIterable<ChatEvent>): AsyncGenerator<ChatEvent, void> {
  let held: ChatEvent[] = [];
  for await (const event of events) {
    if (event.type === "block.retracted") held = held.filter((each) => !("id" in each) || each.id !== event.id);
    else if (/^(text\.delta|reasoning\.delta|notice)$/.test(event.type)) held.push(event);
    else yield* [...held.splice(0), event];
  }
}

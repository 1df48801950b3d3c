import type { ChatEvent } from "../types.js";

interface Block {
  id: string;
  text: string;
  /** Sent for an earlier attempt, and not yet repeated. */
  alreadySent: string;
}

/**
 * Turns an answer's blocks into a text that only grows, since the AI SDK cannot take back what it has been sent. When a
 * reply is retried, repeated text is skipped. If the new reply differs, it follows in full as a new paragraph.
 */
export class AppendOnlyText {
  #blocks: Block[] = [];
  #retracted: string[] = [];

  /** Returns the text to send for an event. */
  next(event: ChatEvent): { text: string; newParagraph: boolean } | undefined {
    if (event.type === "text.delta") return this.#add(event.id, event.text);
    if (event.type === "tool.started" || event.type === "plan.updated") [this.#blocks, this.#retracted] = [[], []];
    if (event.type === "block.retracted") {
      const dropped = this.#blocks.filter((block) => block.id === event.id);
      this.#retracted.push(...dropped.map((block) => block.text + block.alreadySent));
      this.#blocks = this.#blocks.filter((block) => block.id !== event.id);
    }
    return undefined;
  }

  #add(id: string, text: string): { text: string; newParagraph: boolean } | undefined {
    let block = this.#blocks.at(-1);
    const first = block?.id !== id;
    if (!block || first) this.#blocks.push((block = { id, text: "", alreadySent: this.#retracted.shift() ?? "" }));
    const { alreadySent } = block;
    block.text += text;
    block.alreadySent = alreadySent.startsWith(text) ? alreadySent.slice(text.length) : "";
    if (alreadySent.startsWith(text)) return undefined;
    if (text.startsWith(alreadySent) && (alreadySent || !first))
      return { text: text.slice(alreadySent.length), newParagraph: false };
    return { text: block.text, newParagraph: true };
  }
}

/** Buffers text until it is final, and so drops what is retracted. For a caller that does not stream. */
export async function* finalText(events: AsyncIterable<ChatEvent>): AsyncGenerator<ChatEvent, void> {
  let buffered: ChatEvent[] = [];
  for await (const event of events) {
    if (event.type === "block.retracted") buffered = buffered.filter((each) => !("id" in each) || each.id !== event.id);
    else if (/^(text\.delta|reasoning\.delta|notice)$/.test(event.type)) buffered.push(event);
    else yield* [...buffered.splice(0), event];
  }
}

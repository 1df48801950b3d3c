import type { UIMessage } from "ai";
import type { ChatConnection } from "./connection.js";
import { isSteered } from "./steers.js";

export interface EarlierHelpers {
  /** The stored conversation may have messages before those that are shown. */
  hasEarlier: boolean;
  /** Puts the page before them in front of `messages`. Calls that overlap share one page. */
  loadEarlier: () => Promise<void>;
}

/** Messages of the stored conversation, and the cursor of those before them. */
export interface Stretch<Message> {
  messages: Message[];
  next?: string;
}

/** The most that berth gives in one page. */
export const largestPage = 500;

/**
 * Reads `count` messages before a cursor, or else at the conversation's end. It adds the rest of a turn that this would
 * cut, since useChat can regenerate only an answer whose question it has.
 */
export async function readBack<Message extends UIMessage>(
  connection: ChatConnection,
  count: number,
  { cursor, signal }: { cursor?: string; signal?: AbortSignal } = {},
): Promise<Stretch<Message>> {
  let messages: Message[] = [];
  do {
    const limit = Math.min(Math.max(count - messages.length, 1), largestPage);
    const page = await connection.page<Message>({ limit, cursor }, signal);
    [messages, cursor] = [[...page.messages, ...messages], page.next];
  } while (cursor && (messages.length < count || !beginsTurn(messages[0])));
  return { messages, next: cursor };
}

const beginsTurn = (message: UIMessage | undefined): boolean => message?.role === "user" && !isSteered(message);

/** The part of a conversation that lies before what a page shows. Each load of the conversation has its own. */
export class Earlier {
  #reading: Promise<void> | undefined;

  constructor(
    readonly connection: ChatConnection,
    public cursor: string | undefined,
  ) {}

  /** Gives `show` the next `count` messages, unless a read is under way. */
  read<Message extends UIMessage>(count: number, show: (messages: Message[]) => void): Promise<void> {
    if (!this.cursor) return Promise.resolve();
    return (this.#reading ??= readBack<Message>(this.connection, count, { cursor: this.cursor })
      .then(({ messages, next }) => {
        this.cursor = next;
        show(messages);
      })
      .finally(() => (this.#reading = undefined)));
  }
}

import { BerthError, type Connection, causeOf, chatPath, openLines } from "./http.js";
import { backOff, defaultWindow, isTransient } from "./retry.js";
import type { ChatEvent } from "./types.js";

export interface StreamOptions {
  /** Ends the stream. It does not stop the turn. */
  signal?: AbortSignal;
  /**
   * How long a broken stream is tried again, in milliseconds. By default 30,000, which covers a restart. A wait that the
   * server asks for with `Retry-After` may run past it.
   */
  resumeWindow?: number;
}

/**
 * Yields the events that `open` gives, and opens the stream again, after the last of them, whenever it breaks. It ends
 * only when its reader leaves. A failure to open it the first time is final.
 */
export async function* resumable(
  open: (after: number) => Promise<AsyncIterable<ChatEvent>>,
  after: number,
  { signal, resumeWindow = defaultWindow }: StreamOptions,
): AsyncGenerator<ChatEvent, never> {
  let healthy: number | undefined; // when the stream last showed that it works
  for (let delay = 0; ; delay = Math.min(2 * delay + 50, 2000)) {
    let cause: unknown = "the server closed it";
    let opened: number | undefined;
    const from = after;
    try {
      const events = await open(after);
      opened = Date.now();
      for await (const event of events) {
        after = event.seq;
        yield event;
      }
    } catch (error) {
      cause = error;
    }
    signal?.throwIfAborted();
    if (opened !== undefined && (healthy === undefined || after > from || Date.now() - opened > 1000)) {
      [healthy, delay] = [Date.now(), 0];
    }
    if (healthy === undefined) throw cause;
    if (!isTransient(cause) || Date.now() - healthy >= resumeWindow) {
      throw new BerthError("unfinished", `The stream was cut, and could not be resumed: ${causeOf(cause)}`, { cause });
    }
    await backOff(cause, delay, signal);
  }
}

export function openEvents(connection: Connection, id: string, after: number, follow: boolean, signal?: AbortSignal) {
  return openLines<ChatEvent>(connection, "GET", `${chatPath(id)}/events?after=${after}&follow=${follow}`, { signal });
}

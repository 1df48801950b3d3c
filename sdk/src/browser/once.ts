// The answers that this browser has given and the server may not have got, so that a reload runs no call again.

import type { Answer } from "../types.js";

const PREFIX = "berth:call:";

/** How long an answer that was never acknowledged is kept, in milliseconds. */
const KEEP = 86_400_000;

/** Storage may be forbidden or full, and the page works without it. */
export function stored<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

const read = (key: string) => JSON.parse(localStorage.getItem(key)!) as [time: number, answer: Answer];

export const recall = (id: string): Answer | undefined => stored(() => read(PREFIX + id)[1]);

export function keep(id: string, answer: Answer): void {
  const write = (value: Answer) =>
    stored(() => (localStorage.setItem(PREFIX + id, JSON.stringify([Date.now(), value])), true));
  if (!write(answer)) write({ error: "The tool has run, but its result was lost when the page was reloaded." });
}

/** Drops an answer that the server has, and all that are old. */
export function forget(id: string): void {
  stored(() => {
    for (const key of Object.keys(localStorage)) {
      if (key === PREFIX + id || (key.startsWith(PREFIX) && read(key)[0] < Date.now() - KEEP))
        localStorage.removeItem(key);
    }
  });
}

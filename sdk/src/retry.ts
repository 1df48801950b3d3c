import { BerthError } from "./http.js";

/** How long a broken stream or a refused request is tried again, in milliseconds. It covers a restart. */
export const defaultWindow = 30_000;

/** Bounds the wait that one reply can ask for. */
const maxRetryAfter = 300_000;

/** Whether the server is there, and has told the client to come back later. */
export const isBusy = (error: unknown): boolean =>
  error instanceof BerthError && (error.status === 429 || (error.status === 503 && error.retryAfter !== undefined));

/** Whether trying again could help. */
export const isTransient = (error: unknown): boolean =>
  !(error instanceof BerthError) || error.code === "unreachable" || /^(408|429|5..)$/.test(`${error.status}`);

export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
  });
}

/** Pauses after a failed attempt: for `ms`, or for longer if the server has asked. */
export const backOff = (error: unknown, ms: number, signal?: AbortSignal): Promise<void> =>
  pause(Math.max(ms, Math.min((error instanceof BerthError && error.retryAfter) || 0, maxRetryAfter)), signal);

/** Repeats a request that is safe to repeat, while it fails in a way that `passing` accepts. */
export async function retry<T>(
  attempt: () => Promise<T>,
  passing: (error: unknown) => boolean,
  { signal, resumeWindow = defaultWindow }: { signal?: AbortSignal; resumeWindow?: number } = {},
): Promise<T> {
  const began = Date.now();
  for (let delay = 100; ; delay = Math.min(2 * delay, 5000)) {
    try {
      return await attempt();
    } catch (error) {
      if (signal?.aborted || !passing(error) || Date.now() - began >= resumeWindow) throw error;
      await backOff(error, delay, signal);
      signal?.throwIfAborted();
    }
  }
}

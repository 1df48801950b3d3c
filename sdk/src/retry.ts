import { BerthError } from "./http.js";

/** How long a broken stream or a refused request is tried again, in milliseconds. It covers a restart. */
const defaultWindow = 30_000;

/** The wait between attempts doubles from the first of these to the second, in milliseconds. */
const [minDelay, maxDelay] = [50, 2000];

/** Bounds the wait that one reply can ask for. */
const maxRetryAfter = 300_000;

/** Whether the server has answered, and asks the client to retry later. */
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

interface RetryOptions {
  signal?: AbortSignal;
  resumeWindow?: number;
}

/**
 * The SDK's retry loop. It yields the values of `attempt`, and runs it again after each error that `canRetry` accepts,
 * with exponential backoff or after `Retry-After`. Once `resumeWindow` has passed, it throws the last error. An attempt
 * that has made progress calls `reset`, which restarts the window and the backoff.
 */
export async function* retrying<T>(
  attempt: (reset: () => void) => AsyncIterable<T>,
  canRetry: (error: unknown) => boolean,
  { signal, resumeWindow = defaultWindow }: RetryOptions = {},
): AsyncGenerator<T, void> {
  let [since, delay] = [Date.now(), minDelay];
  const reset = (): void => void ([since, delay] = [Date.now(), 0]);
  for (;;) {
    try {
      yield* attempt(reset);
      return;
    } catch (error) {
      if (signal?.aborted || !canRetry(error) || Date.now() - since >= resumeWindow) throw error;
      const retryAfter = (error instanceof BerthError && error.retryAfter) || 0;
      await pause(Math.max(delay, Math.min(retryAfter, maxRetryAfter)), signal);
      signal?.throwIfAborted();
      delay = Math.min(2 * delay || minDelay, maxDelay);
    }
  }
}

/** Makes a request that is safe to repeat, and retries it as {@link retrying} does. */
export async function retry<T>(
  request: () => Promise<T>,
  canRetry: (error: unknown) => boolean,
  options?: RetryOptions,
): Promise<T> {
  async function* attempt(): AsyncGenerator<T, void> {
    yield await request();
  }
  return (await retrying(attempt, canRetry, options).next()).value as T;
}

/** `AbortSignal.any`, which older browsers lack. */
export function anySignal(...signals: (AbortSignal | null | undefined)[]): AbortSignal {
  const both = new AbortController();
  for (const signal of signals) {
    if (signal?.aborted) both.abort(signal.reason);
    signal?.addEventListener("abort", () => both.abort(signal.reason), { signal: both.signal });
  }
  return both.signal;
}

import { type DependencyList, useEffect, useState } from "react";
import { isTransient, retry } from "../retry.js";

/** Tries `work` until it succeeds, fails for good, or `signal` ends it. */
const persist = <T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> =>
  retry(work, isTransient, { signal, resumeWindow: Infinity });

/**
 * Runs `read`, which reads a stream, and again after each failure that may pass. It returns a function that ends this.
 * A hidden page reads nothing unless `needed` says so: without HTTP/2, all of a browser's tabs share six
 * connections to a host.
 */
export function keepReading(
  read: (signal: AbortSignal) => Promise<void>,
  onError: (error: Error) => void,
  needed = () => false,
): () => void {
  let reading: AbortController | undefined;
  function update(): void {
    reading?.abort();
    if (document.hidden && !needed()) return;
    const { signal } = (reading = new AbortController());
    persist(() => read(signal), signal).catch((error: Error) => signal.aborted || onError(error));
  }
  document.addEventListener("visibilitychange", update);
  update();
  return () => {
    document.removeEventListener("visibilitychange", update);
    reading?.abort();
  };
}

/**
 * What `load` gives. It is asked again when one of `causes` changes, and the last value stays meanwhile. A new `load`
 * is for something else, and begins with none.
 */
export function useLoaded<T>(load: () => Promise<T>, causes: DependencyList): { value?: T; error?: Error } {
  const [loaded, setLoaded] = useState<{ load: unknown; value?: T; error?: Error }>();
  useEffect(() => {
    const lifetime = new AbortController();
    const { signal } = lifetime;
    persist(load, signal).then(
      (value) => signal.aborted || setLoaded({ load, value }),
      (error: Error) => signal.aborted || setLoaded({ load, error }),
    );
    return () => lifetime.abort();
  }, [load, ...causes]);
  return loaded?.load === load ? loaded : {};
}

/** A number to list among an effect's causes, and a function that changes it. */
export function useTrigger(): [count: number, trigger: () => void] {
  const [count, setCount] = useState(0);
  const [trigger] = useState(() => () => setCount((before) => before + 1));
  return [count, trigger];
}

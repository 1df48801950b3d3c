/** Frameworks have rendered by then. A timer or an animation frame would crawl or stop in a background tab. */
export function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(null);
  });
}

/** How long a wait in a hidden tab polls without a timer, in milliseconds. */
const SPIN_TIME = 700;

/** Waits until `probe` gives something, or `ms` have passed, and returns what it last gave. */
export async function until<T>(probe: () => T, ms: number): Promise<T> {
  const start = performance.now();
  for (let late = false; ;) {
    const result = probe();
    if (result || late) return result;
    const waited = performance.now() - start;
    // The page gets one more turn after the deadline, which its own long task may have used up.
    late = waited > ms;
    // In a hidden tab a timer takes a second, so a short wait does without. A timer that is set by a timer takes a minute.
    if (document.hidden) await nextTask();
    // A probe may search the whole page, so a long wait probes less often.
    const delay = Math.max(10, Math.min(waited / 3, ms - waited, 150));
    if (!document.hidden || waited > SPIN_TIME) await new Promise((resolve) => setTimeout(resolve, delay));
  }
}

/** Two frames, in milliseconds. */
export const FRAMES = 35;

export const sleep = (ms: number): Promise<unknown> => until(() => false, ms);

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

/** Waits until `probe` gives something, or `ms` have passed, and returns what it last gave. */
export async function until<T>(probe: () => T, ms: number): Promise<T> {
  const deadline = performance.now() + ms;
  for (let late = false; ;) {
    const result = probe();
    if (result || late) return result;
    // The page gets one more turn after the deadline, which its own long task may have used up.
    late = performance.now() > deadline;
    await (document.hidden ? nextTask() : new Promise((resolve) => setTimeout(resolve, 10)));
  }
}

/** Two frames, in milliseconds. */
export const FRAMES = 35;

export const sleep = (ms: number): Promise<unknown> => until(() => false, ms);

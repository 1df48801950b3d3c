import { useLayoutEffect, useReducer } from "preact/hooks";

/** A value that components can watch. */
export class Store<T> {
  readonly #watchers = new Set<() => void>();
  #due = false;

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const watcher of this.#watchers) watcher();
  }

  /** Notifies watchers of a change made in place, at most once in 30 ms. */
  touch(): void {
    if (this.#due) return;
    this.#due = true;
    setTimeout(() => {
      this.#due = false;
      this.set(this.value);
    }, 30);
  }

  watch(watcher: () => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, render] = useReducer<number, void>((n) => n + 1, 0);
  useLayoutEffect(() => store.watch(render), [store]);
  return store.value;
}

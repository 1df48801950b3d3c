/** One stream for any number of listeners. It is open while there is one. */
export class Feed<T> {
  readonly #listeners = new Set<(item: T) => void>();
  #close: (() => void) | undefined;

  /** `open` starts the stream, and returns a function that closes it. */
  constructor(private readonly open: (emit: (item: T) => void) => () => void) {}

  /** Adds a listener, and returns a function that removes it. */
  readonly subscribe = (listener: (item: T) => void): (() => void) => {
    this.#listeners.add(listener);
    this.#close ??= this.open((item) => this.#listeners.forEach((each) => each(item)));
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      this.#close?.();
      this.#close = undefined;
    };
  };
}

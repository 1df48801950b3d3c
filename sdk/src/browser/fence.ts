import { usedSince } from "./person.js";
import { Refusal } from "./refusal.js";
import { closest, treeOf } from "./tree.js";

/** What the person has done this recently may be the cause of a submission, in milliseconds. */
const RECENT = 1000;

type NavigateEvent = Event & { userInitiated: boolean; destination: { sameDocument: boolean } };

/** Keeps the agent's actions from submitting a form or loading another document. The person still can. */
export class Fence {
  readonly #lifetime = new AbortController();
  readonly #options = { capture: true, signal: this.#lifetime.signal };
  #up = false;
  #breached = false;

  constructor() {
    const onNavigate = (event: NavigateEvent) =>
      event.userInitiated || event.destination.sameDocument || this.#stop(event, document.documentElement);
    const { navigation } = window as { navigation?: EventTarget };
    navigation?.addEventListener("navigate", (event) => onNavigate(event as NavigateEvent), this.#options);
    window.addEventListener("submit", this.#onSubmit, this.#options);
  }

  /** Puts it up or down for an action on an element. */
  set(element: Element, up: boolean): void {
    [this.#up, this.#breached] = [up, false];
    // The event does not leave a shadow root or a frame.
    treeOf(closest(element, "form") ?? element).addEventListener("submit", this.#onSubmit, this.#options);
  }

  /** Throws a Refusal if it has stopped something since it was last set, checked or reset. */
  check(): void {
    if (!this.#breached) return;
    this.reset();
    throw new Refusal("it would submit the form or leave the page, which only the user may do");
  }

  reset(): void {
    this.#breached = false;
  }

  close(): void {
    this.#lifetime.abort();
  }

  readonly #onSubmit = (event: Event): void => this.#stop(event, event.target as Element);

  #stop(event: Event, source: Element): void {
    if (!this.#up || usedSince(source, performance.now() - RECENT)) return;
    this.#breached = true;
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

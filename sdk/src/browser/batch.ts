// One list of actions on the page. A value counts as applied only while its field is seen to hold it.

import { PageChanges } from "./changes.js";
import { click } from "./events.js";
import { type Check, type Job, widgetOf } from "./control.js";
import { Fence } from "./fence.js";
import { describe } from "./field.js";
import type { Entry } from "./listing.js";
import type { Locator } from "./locator.js";
import { awaitPause, borrowFocus, isTakenOver, isTypingIn, usedSince } from "./person.js";
import { Refusal } from "./refusal.js";
import type { Scope } from "./scope.js";
import { ownText } from "./text.js";
import { closest, descendants } from "./tree.js";
import type { Field, Report } from "./types.js";
import { sleep, until } from "./wait.js";
import { text } from "./widgets/text.js";

/** How long after the last action a page may still take a value back, in milliseconds. Longer if it says it is busy. */
const [SETTLE_TIME, BUSY_TIME] = [600, 5000];

/** How long a button has to do its work, in milliseconds. It may first validate. */
const PRESS_TIME = 400;

/** What an action is done to. `trusted` is the app's leave for it to submit or navigate. */
export interface Target {
  element: Element;
  entry: Entry;
  trusted?: boolean;
}

/** A field that a batch has written. */
export interface Change {
  entry: Entry;
  element: Element;
  /** Its saved states. */
  before: string;
  after: string;
}

interface Unsettled extends Change {
  holds: Check;
  time: number;
  /** The action's name in a warning. */
  name: string;
}

let queue: Promise<unknown> = Promise.resolve();

/** Runs work on the page after all earlier work, since there is one focus. */
export function inTurn<T>(work: () => T | Promise<T>): Promise<T> {
  const done = queue.then(work);
  queue = done.catch(() => undefined);
  return done;
}

export function stateOf(element: Element, scope: Scope): string {
  const widget = widgetOf(element);
  return widget.save?.(element, scope) ?? `${widget.read(element, scope)}`;
}

export async function restore(element: Element, state: string, job: Job): Promise<void> {
  const widget = widgetOf(element);
  await (widget.restore ? widget.restore(element, state, job) : widget.write(element, state, job));
}

export class Batch {
  readonly changes: Change[] = [];
  readonly #job: Job;
  readonly #locator: Locator;
  readonly #page: PageChanges;
  readonly #fence = new Fence();
  readonly #observer: MutationObserver;
  /** Each action by its name, with why it was skipped, or undefined if it applied. */
  readonly #outcomes = new Map<string, string | undefined>();
  #unsettled: Unsettled[] = [];
  #acted = false;

  constructor(scope: Scope, locator: Locator) {
    this.#job = {
      ...scope,
      proceed() {
        if (scope.options.signal?.aborted) throw new Refusal("the user stopped it");
        if (isTakenOver()) throw new Refusal("the user has taken it over");
      },
    };
    this.#locator = locator;
    locator.invalidate();
    this.#page = new PageChanges(locator.current(), scope);
    this.#observer = new MutationObserver(() => locator.invalidateModal());
    this.#observer.observe(document, { subtree: true, childList: true, attributes: true });
  }

  /** Runs one action, which is skipped if it throws a Refusal. */
  async attempt(name: string, action: () => Promise<void>): Promise<void> {
    this.#outcomes.set(name, undefined);
    try {
      await awaitPause(() => this.#job.options.signal?.aborted);
      this.#job.proceed();
      await action();
    } catch (error) {
      this.#outcomes.set(name, reasonOf(error));
    }
    this.#locator.invalidate();
  }

  /** Writes a field and reads it back. If the value did not take, it puts the old one back, and throws a Refusal. */
  async write(name: string, target: Target, value: string, write: (job: Job) => Promise<Check>): Promise<void> {
    const { element, entry, trusted } = target;
    if (isTypingIn(element)) throw new Refusal("the user is typing in it");
    const before = stateOf(element, this.#job);
    const change: Unsettled = { entry, element, before, after: before, holds: () => false, time: 0, name };
    this.#page.touched.set(element, entry);
    this.#page.gives(element, value);
    this.#acted = true;
    this.#fence.set(element, !trusted);
    await borrowFocus(element, async () => {
      try {
        change.holds = await write(this.#job);
        this.#fence.check();
        this.#locator.invalidate();
        if (!(await until(() => this.#holds(change), 200))) throw this.#mismatch(change);
        this.#job.proceed();
      } catch (error) {
        throw await this.#takeBack(change, error);
      }
    });
    [change.after, change.time] = [stateOf(change.element, this.#job), performance.now()];
    // An earlier value of this field, or of its group of radios, is no longer expected.
    const groupOf = ({ element: one }: Change) =>
      widgetOf(one).kind === "radio" ? (one as HTMLInputElement).name || closest(one, "[role=radiogroup]") || one : one;
    this.#unsettled = [...this.#unsettled.filter((other) => groupOf(other) !== groupOf(change)), change];
    this.changes.push(change);
  }

  /** Presses a button. What has been written is settled first, since the button may take it out of sight. */
  async press(target: () => Target): Promise<void> {
    await this.#settle();
    this.#job.proceed();
    const { element, trusted } = target();
    this.#acted = true;
    this.#fence.set(element, !trusted);
    await click(element);
    await sleep(PRESS_TIME);
    this.#fence.check();
  }

  async finish(): Promise<Report> {
    try {
      await this.#settle();
    } finally {
      this.#observer.disconnect();
      this.#fence.close();
    }
    const warnings = [...this.#outcomes].flatMap(([name, reason]) => (reason ? `${name} was skipped: ${reason}.` : []));
    const counts = { applied: this.#outcomes.size - warnings.length, skipped: warnings.length };
    return { ...counts, warnings, ...this.#page.report(this.#locator.current()) };
  }

  /** Waits for the page to come to rest, and skips each action whose value has gone again. */
  async #settle(): Promise<void> {
    if (!this.#acted) return;
    const stopped = () => this.#job.options.signal?.aborted;
    const isBusy = ({ element }: Change) => closest(element, "[aria-busy=true]");
    await until(stopped, SETTLE_TIME);
    await until(() => stopped() || !this.#unsettled.some(isBusy), BUSY_TIME);
    this.#locator.invalidate();
    this.#locator.current(); // A field may have turned out to be another sort of widget.
    const last = this.#unsettled.at(-1);
    for (const change of this.#unsettled.splice(0)) {
      if (usedSince(change.element, change.time)) continue;
      try {
        if (change === last) this.#fence.check();
        if (!this.#holds(change, change === last)) throw this.#mismatch(change);
        change.after = stateOf(change.element, this.#job);
      } catch (error) {
        const refusal = await borrowFocus(change.element, () => this.#takeBack(change, error));
        this.#outcomes.set(change.name, refusal.message);
        this.changes.splice(this.changes.indexOf(change), 1);
      }
    }
    this.#acted = false;
    this.#locator.invalidate();
    this.#page.note(this.#locator.current());
  }

  /** Follows a field that has been rendered again. Returns false if it has left the page. */
  #follow(change: Change): boolean {
    if (!change.element.isConnected) change.element = this.#locator.elementOf(change.entry) ?? change.element;
    this.#page.touched.set(change.element, change.entry);
    return change.element.isConnected;
  }

  /**
   * A choice may take its field out of the page, as in a form that goes on by itself. Typed text that has gone with its
   * input counts only if the page shows it, or if a later action may be the cause.
   */
  #holds(change: Unsettled, isLast = true): boolean {
    if (this.#follow(change)) return change.holds(change.element);
    const { value } = change.element as HTMLInputElement;
    const isShown = () => descendants(this.#job.root).some((one) => ownText(one).includes(value));
    return widgetOf(change.element) !== text || !isLast || isShown();
  }

  #describe({ element, entry }: Change): Field {
    return describe([[element, entry]], this.#job)[0]!;
  }

  #mismatch(change: Change): Refusal {
    if (!change.element.isConnected) return new Refusal("it has left the page, and nothing shows the value");
    const { sensitive, currentValue } = this.#describe(change);
    if (sensitive) return new Refusal("the page did not take the value");
    if (stateOf(change.element, this.#job) === change.before) return new Refusal("the page kept the old value");
    return new Refusal(`the page turned the value into ${quote(currentValue)}`);
  }

  /** Puts the old value back if it can, and adds to a refusal what the field now holds and what it takes. */
  async #takeBack(change: Change, error: unknown): Promise<Refusal> {
    const job = { ...this.#job, proceed() {} };
    const isBack = () => !this.#follow(change) || stateOf(change.element, job) === change.before;
    if (!isBack() && !isTakenOver()) {
      await restore(change.element, change.before, job).catch(reasonOf);
      await until(isBack, 200);
    }
    this.#fence.reset();
    if (!change.element.isConnected) return new Refusal(reasonOf(error));
    const { sensitive, currentValue, format, min, max, step, placeholder } = this.#describe(change);
    const takes = JSON.stringify({ format, min, max, step, placeholder });
    const reason = reasonOf(error);
    return new Refusal(
      reason +
        (sensitive ? "" : `. It holds ${quote(currentValue)}`) +
        (takes === "{}" || reason.includes("{") ? "" : `. It takes ${takes}`),
    );
  }
}

const quote = (value: string | boolean): string => JSON.stringify(value).replace(/(.{200}).{9,}/s, "$1…");

/** Any other error is a fault of this library's, which spoils one action and not the rest. */
function reasonOf(error: unknown): string {
  if (error instanceof Refusal) return error.message;
  reportError(error);
  return "it could not be worked";
}

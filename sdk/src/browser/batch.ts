// One list of actions on the page. A value counts as applied only while its field is seen to hold it.

import { button } from "./button.js";
import { type Check, type Job, widgetOf } from "./control.js";
import { describe, withoutUndefined } from "./field.js";
import { type Entry, type Listing } from "./listing.js";
import type { Locator } from "./locator.js";
import { type Messages, messagesOf, readMessages } from "./messages.js";
import { awaitPause, borrowFocus, isTypingIn, usedSince } from "./person.js";
import { Refusal } from "./refusal.js";
import type { Scope } from "./scope.js";
import { ownText } from "./text.js";
import { closest, descendants } from "./tree.js";
import type { Field, FieldReport, Report } from "./types.js";
import { until } from "./wait.js";
import { text } from "./widgets/text.js";

/** How long after the last action a page may still take a value back, in milliseconds. Longer if it says it is busy. */
const [SETTLE_TIME, BUSY_TIME] = [600, 5000];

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
  readonly #listing: Listing;
  readonly #messages: Messages;
  readonly #observer: MutationObserver;
  /** Each action by its name, with why it was skipped, or undefined if it applied. */
  readonly #outcomes = new Map<string, string | undefined>();
  readonly #touched = new Map<Element, Entry>();
  readonly #fields = new Map<string, FieldReport>();
  #unsettled: Unsettled[] = [];
  #acted = false;

  constructor(scope: Scope, locator: Locator) {
    this.#job = {
      ...scope,
      proceed() {
        if (scope.options.signal?.aborted) throw new Refusal("the user stopped it");
      },
    };
    this.#locator = locator;
    locator.invalidate();
    this.#listing = locator.current();
    this.#messages = readMessages(this.#listing, scope);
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
  async write(name: string, entry: Entry, element: Element, write: (job: Job) => Promise<Check>): Promise<void> {
    if (isTypingIn(element)) throw new Refusal("the user is typing in it");
    const before = stateOf(element, this.#job);
    const change: Unsettled = { entry, element, before, after: before, holds: () => false, time: 0, name };
    this.#touched.set(element, entry);
    this.#acted = true;
    await borrowFocus(element, async () => {
      try {
        change.holds = await write(this.#job);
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
  async press(press: () => Promise<void>): Promise<void> {
    await this.#settle();
    this.#job.proceed();
    this.#acted = true;
    await press();
  }

  async finish(): Promise<Report> {
    await this.#settle();
    this.#observer.disconnect();
    const now = this.#locator.current();
    const isNew = ([element, { signature, duplicates }]: [Element, Entry]) =>
      widgetOf(element) !== button &&
      this.#listing.elements.get(element)?.signature !== signature &&
      duplicates.count > (this.#listing.bySignature.get(signature)?.length ?? 0) &&
      !this.#touched.has(element);
    const alerts = this.#record(now).alerts.filter((alert) => !this.#messages.alerts.includes(alert));
    const warnings = [...this.#outcomes].flatMap(([name, reason]) => (reason ? `${name} was skipped: ${reason}.` : []));
    const some = <T>(list: T[]) => (list.length ? list : undefined);
    return withoutUndefined({
      applied: this.#outcomes.size - warnings.length,
      skipped: warnings.length,
      warnings,
      fields: some([...this.#fields.values()]),
      alerts: some(alerts),
      newFields: some(describe([...now.elements].filter(isNew), this.#job).map((field) => field.label)),
    });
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
      if (this.#holds(change, change === last)) change.after = stateOf(change.element, this.#job);
      else if (!usedSince(change.element, change.time)) {
        const mismatch = this.#mismatch(change);
        const refusal = await borrowFocus(change.element, () => this.#takeBack(change, mismatch));
        this.#outcomes.set(change.name, refusal.message);
        this.changes.splice(this.changes.indexOf(change), 1);
      }
    }
    this.#acted = false;
    this.#locator.invalidate();
    this.#record(this.#locator.current());
  }

  /** Follows a field that has been rendered again. Returns false if it has left the page. */
  #follow(change: Change): boolean {
    if (!change.element.isConnected) change.element = this.#locator.elementOf(change.entry) ?? change.element;
    this.#touched.set(change.element, change.entry);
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
    if (!isBack()) await restore(change.element, change.before, job).catch(reasonOf);
    await until(isBack, 200);
    const { sensitive, currentValue, format, min, max, step, placeholder } = this.#describe(change);
    const takes = JSON.stringify({ format, min, max, step, placeholder });
    const reason = reasonOf(error);
    return new Refusal(
      reason +
        (sensitive || !change.element.isConnected ? "" : `. It holds ${quote(currentValue)}`) +
        (takes === "{}" || reason.includes("{") ? "" : `. It takes ${takes}`),
    );
  }

  /** Notes the value of each touched field that is in the page, and the messages of any field. */
  #record(listing: Listing): Messages {
    const messages = readMessages(listing, this.#job);
    const textsOf = (element: Element) => messagesOf(element, this.#messages, messages, this.#touched.has(element));
    // A touched element may since have become another field, as in a wizard's next step.
    for (const [element, { id }] of this.#touched) {
      if (this.#fields.has(id) && listing.elements.get(element)?.id !== id) this.#touched.delete(element);
    }
    const wanted = [...listing.elements]
      .filter(([element]) => this.#touched.has(element) || textsOf(element).length)
      .map(([element, entry]): [Element, Entry] => [element, this.#touched.get(element) ?? entry]);
    describe(wanted, this.#job).forEach(({ fieldId, label, currentValue, sensitive, filled }, index) => {
      if (label !== (this.#fields.get(fieldId)?.label ?? label)) return;
      const texts = textsOf(wanted[index]![0]);
      const field = { fieldId, label, currentValue, sensitive, filled, messages: texts.length ? texts : undefined };
      this.#fields.set(fieldId, withoutUndefined(field));
    });
    return messages;
  }
}

const quote = (value: string | boolean): string => JSON.stringify(value).replace(/(.{200}).{9,}/s, "$1…");

/** Any other error is a fault of this library's, which spoils one action and not the rest. */
function reasonOf(error: unknown): string {
  if (error instanceof Refusal) return error.message;
  reportError(error);
  return "it could not be worked";
}

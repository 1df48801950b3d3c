// What a batch has changed in the page, for its report.

import { button } from "./button.js";
import { widgetOf } from "./control.js";
import { describe, withoutUndefined } from "./field.js";
import { type Labels, labels } from "./label.js";
import type { Entry, Listing } from "./listing.js";
import { type Messages, messagesOf, readMessages } from "./messages.js";
import type { Scope } from "./scope.js";
import { isSensitive } from "./sensitive.js";
import type { FieldReport, Report } from "./types.js";

const some = <T>(list: T[]): T[] | undefined => (list.length ? list : undefined);

export class PageChanges {
  /** The fields that have been acted on, by the entries that the agent knows. */
  readonly touched = new Map<Element, Entry>();
  /** What sensitive fields have held or been given. A message may repeat a value that has since gone. */
  readonly #secrets = new Set<string>();
  readonly #names: Labels;
  readonly #scope: Scope;
  readonly #before: Listing;
  readonly #messages: Messages;
  readonly #fields = new Map<string, FieldReport>();

  constructor(before: Listing, scope: Scope) {
    [this.#scope, this.#before] = [scope, before];
    this.#messages = readMessages(before, scope, this.#secrets);
    this.#names = labels(scope);
  }

  /** Notes a value that is about to be written. */
  gives(element: Element, value: string): void {
    if (isSensitive(element, this.#names.of(element), value)) this.#secrets.add(value);
  }

  /** Notes the value of each touched field that is in the page, and the messages of any field. */
  note(now: Listing): Messages {
    const messages = readMessages(now, this.#scope, this.#secrets);
    const textsOf = (element: Element) => messagesOf(element, this.#messages, messages, this.touched.has(element));
    // A touched element may since have become another field, as in a wizard's next step.
    for (const [element, { id }] of this.touched) {
      if (this.#fields.has(id) && now.elements.get(element)?.id !== id) this.touched.delete(element);
    }
    const wanted = [...now.elements]
      .filter(([element]) => this.touched.has(element) || textsOf(element).length)
      .map(([element, entry]): [Element, Entry] => [element, this.touched.get(element) ?? entry]);
    describe(wanted, this.#scope).forEach(({ fieldId, label, currentValue, sensitive, filled }, index) => {
      if (label !== (this.#fields.get(fieldId)?.label ?? label)) return;
      const field = { fieldId, label, currentValue, sensitive, filled, messages: some(textsOf(wanted[index]![0])) };
      this.#fields.set(fieldId, withoutUndefined(field));
    });
    return messages;
  }

  report(now: Listing): Pick<Report, "fields" | "alerts" | "newFields"> {
    const isNew = ([element, { signature, duplicates }]: [Element, Entry]) =>
      widgetOf(element) !== button &&
      this.#before.elements.get(element)?.signature !== signature &&
      duplicates.count > (this.#before.bySignature.get(signature)?.length ?? 0) &&
      !this.touched.has(element);
    const alerts = this.note(now).alerts.filter((alert) => !this.#messages.alerts.includes(alert));
    return withoutUndefined({
      fields: some([...this.#fields.values()]),
      alerts: some(alerts),
      newFields: some(describe([...now.elements].filter(isNew), this.#scope).map((field) => field.label)),
    });
  }
}

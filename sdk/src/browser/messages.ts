// What a page says about its fields: validation messages, and alerts.

import { widgetOf } from "./control.js";
import { labels } from "./label.js";
import type { Listing } from "./listing.js";
import { type Scope, inScope, isExcluded } from "./scope.js";
import { hasCardNumber, isSensitive } from "./sensitive.js";
import { linesOf } from "./text.js";
import { descendants, is, isShown, matches, referenced } from "./tree.js";

export interface Messages {
  /** What marks each field as invalid. */
  errors: Map<Element, string[]>;
  /** What else describes each field. A text here that is new may be an error too. */
  hints: Map<Element, string[]>;
  alerts: string[];
}

/** Reads them all, less any that repeats one of `secrets`, to which it adds those that the page holds now. */
export function readMessages({ elements }: Listing, scope: Scope, secrets: Set<string>): Messages {
  const names = labels(scope);
  for (const input of descendants(document))
    if (is(input, "input") && input.type === "password") secrets.add(input.value);
  for (const element of elements.keys()) {
    const value = widgetOf(element).read(element, scope);
    if (value && value !== true && isSensitive(element, names.of(element), value)) secrets.add(value);
  }
  const isSafe = (text: string) =>
    !!text && !hasCardNumber(text) && ![...secrets].some((secret) => secret.length > 2 && text.includes(secret));
  const textsOf = (sources: Element[]) =>
    sources
      .filter((source) => isShown(source) && !isExcluded(source, scope))
      .map((source) => linesOf(source, scope, (part) => elements.has(part)).join(" "))
      .filter(isSafe);

  const alerts = descendants(scope.root).filter((one) => matches(one, "[role=alert]") && inScope(one, scope));
  const messages: Messages = { errors: new Map(), hints: new Map(), alerts: textsOf(alerts) };
  for (const element of elements.keys()) {
    const hints = textsOf(referenced(element, "aria-describedby"));
    const errors = [(element as HTMLInputElement).validationMessage ?? ""].filter(isSafe);
    if (matches(element, "[aria-invalid=true]")) {
      errors.push(...textsOf(referenced(element, "aria-errormessage")), ...hints);
      if (!errors.length) errors.push("The page marks it as invalid.");
    }
    messages.errors.set(element, errors);
    messages.hints.set(element, hints);
  }
  return messages;
}

/** A field's messages that have appeared, and if it was `touched`, all its errors. */
export function messagesOf(element: Element, before: Messages, now: Messages, touched: boolean): string[] {
  const added = (kind: "errors" | "hints") => {
    const old = before[kind].get(element);
    return old ? now[kind].get(element)!.filter((text) => !old.includes(text)) : [];
  };
  return [...new Set([...(touched ? now.errors.get(element)! : added("errors")), ...added("hints")])];
}

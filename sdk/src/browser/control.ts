// What sort of control an element is, and its state.

import { type Scope, isExcluded } from "./scope.js";
import { closest, is, matches } from "./tree.js";
import type { Field } from "./types.js";

const NOT_FIELDS = ["hidden", "submit", "button", "file", "reset", "image"];

/** Undefined for an element that is not a field. */
export function kindOf(element: Element): Field["kind"] | undefined {
  if (is(element, "input")) {
    const { type } = element;
    if (type === "checkbox" || type === "radio") return type;
    return NOT_FIELDS.includes(type) ? undefined : "text";
  }
  if (is(element, "select")) return "select";
  return is(element, "textarea") || isEditor(element) ? "textarea" : undefined;
}

export function isEditor(element: Element): boolean {
  return (
    matches(element, "[contenteditable]") &&
    (element as HTMLElement).isContentEditable &&
    !element.parentElement?.isContentEditable
  );
}

export function isCheckable(element: Element): element is HTMLInputElement & { type: "checkbox" | "radio" } {
  return is(element, "input") && (element.type === "checkbox" || element.type === "radio");
}

export function isDisabled(element: Element): boolean {
  return matches(element, ":disabled") || !!closest(element, "[aria-disabled=true]");
}

export function isReadOnly(element: Element): boolean {
  return matches(element, "[readonly],[aria-readonly=true]");
}

export function valueOf(element: Element): string | boolean {
  if (isCheckable(element)) return element.checked;
  if (is(element, "select") && element.multiple) {
    return JSON.stringify([...element.selectedOptions].map((option) => option.value));
  }
  if (is(element, "input") || is(element, "textarea") || is(element, "select")) return element.value;
  // An editor keeps a last line break to hold the caret.
  return (element as HTMLElement).innerText.replace(/\n$/, "");
}

/** The options that a user could choose. */
export function optionsOf(select: HTMLSelectElement, scope: Scope): HTMLOptionElement[] {
  return [...select.options].filter(
    (option) => !option.closest("option[disabled],optgroup[disabled],[hidden]") && !isExcluded(option, scope),
  );
}

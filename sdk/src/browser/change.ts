// Changes a control as a user would, so that the page's own code notices.

import { isCheckable, isDisabled, isEditor, isReadOnly, kindOf, optionsOf, valueOf } from "./control.js";
import { accepts, limitsOf } from "./format.js";
import { collapse, labels } from "./label.js";
import { radioGroups } from "./radio.js";
import { Refusal } from "./refusal.js";
import { type Scope, isExcluded } from "./scope.js";
import { type Tree, is, treeIn, treeOf } from "./tree.js";
import type { Action } from "./types.js";

export interface Change {
  /** The element that was acted on. In a radio group, it is the radio that was chosen. */
  element: Element;
  /** Its old value, if the action was to change that. */
  from?: string | boolean;
}

/** Applies an action, or throws a Refusal and changes nothing. */
export function change(element: Element, action: Action, scope: Scope): Change {
  // Any radio stands for its group, even one that cannot itself be chosen.
  if (action.action !== "click" && isCheckable(element) && element.type === "radio") {
    return check(chooseRadio(element, action.value, scope), true);
  }
  if (isDisabled(element)) throw new Refusal("it is disabled");
  if (isReadOnly(element)) throw new Refusal("it is read-only");
  if (action.action === "click") {
    if (isCheckable(element)) return check(element, element.type === "radio" || !element.checked);
    if (is(element, "label") && element.control && isExcluded(element.control, scope)) {
      throw new Refusal("it is out of reach");
    }
    click(element);
    return { element };
  }

  // Models mix up fill and select, and the kind of field leaves no doubt about what is meant.
  const { value } = action;
  if (!kindOf(element)) throw new Refusal("it can only be clicked");
  if (isCheckable(element)) {
    if (!/^(true|false)$/i.test(value)) throw new Refusal('a checkbox takes "true" or "false"');
    return check(element, /true/i.test(value));
  }

  const from = valueOf(element);
  if (isEditor(element)) {
    edit(element as HTMLElement, value);
    return { element, from: collapse(value) === collapse(String(from)) ? undefined : from };
  }
  if (is(element, "select")) select(element, value, scope);
  else if (is(element, "input")) type(element, value.replace(/[\r\n]+/g, " "));
  else type(element as HTMLTextAreaElement, value);
  // Read before the events, whose handlers may put the old value back.
  const differs = valueOf(element) !== from;
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
  return { element, from: differs ? from : undefined };
}

function click(element: Element): void {
  // An SVG element has no click().
  element.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, composed: true }));
}

/** React listens to a checkbox's clicks, and not to its change events. */
function check(element: HTMLInputElement, checked: boolean): Change {
  if (element.checked === checked) return { element };
  click(element);
  return { element, from: !checked };
}

function chooseRadio(radio: HTMLInputElement, wanted: string, scope: Scope): HTMLInputElement {
  const names = labels(scope);
  // The named radio goes first, since radios with no value all have the value "on".
  const group = radioGroups(scope)(radio);
  return choose(group.includes(radio) ? [radio, ...group] : group, wanted, (other) => [other.value, names.of(other)]);
}

function select(element: HTMLSelectElement, value: string, scope: Scope): void {
  const options = optionsOf(element, scope);
  const many = element.multiple ? parseList(value) : undefined;
  // Texts go before values, since texts are what the snapshot lists.
  const chosen = (many ?? [value]).map((one) => choose(options, one, (option) => [option.label, option.value]));
  if (many) for (const option of options) option.selected = false;
  for (const option of chosen) option.selected = true;
}

function parseList(value: string): string[] | undefined {
  try {
    const list: unknown = JSON.parse(value);
    return Array.isArray(list) ? list.map(String) : undefined;
  } catch {
    return undefined;
  }
}

/** Finds the choice by its first name, or else by its second; exactly, or else whatever the case and spacing. */
function choose<Choice>(choices: Choice[], wanted: string, namesOf: (choice: Choice) => [string, string]): Choice {
  const names = choices.map(namesOf);
  for (const fold of [String, (text: string) => collapse(text).toLowerCase()]) {
    for (const which of [0, 1] as const) {
      const choice = choices[names.findIndex((pair) => fold(pair[which]) === fold(wanted))];
      if (choice) return choice;
    }
  }
  throw new Refusal("no option that can be chosen has that text or value");
}

function type(element: HTMLInputElement | HTMLTextAreaElement, value: string): void {
  if (!accepts(element, value)) {
    throw new Refusal(`the value does not fit ${JSON.stringify(limitsOf(element))}`);
  }
  // React puts a setter of its own on the element, and ignores an event whose value went through it.
  Reflect.set(Object.getPrototypeOf(element) as object, "value", value, element);
}

/** Goes through the browser's editing commands, which rich-text editors follow. Those need the focus for a moment. */
function edit(element: HTMLElement, value: string): void {
  const page = element.ownerDocument;
  const focused = focusedIn(document);
  element.focus({ preventScroll: true });
  // The command would go to whatever has the focus instead.
  if (treeOf(element).activeElement !== element) throw new Refusal("it cannot take the focus");
  page.getSelection()?.selectAllChildren(element);
  page.execCommand(value ? "insertText" : "delete", false, value);
  if (focused === element) return;
  element.blur();
  focused?.focus({ preventScroll: true });
}

function focusedIn(tree: Tree): HTMLElement | null {
  const element = tree.activeElement as HTMLElement | null;
  const inner = element && treeIn(element);
  return (inner && focusedIn(inner)) ?? element;
}

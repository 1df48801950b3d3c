// What sort of control an element is, and its state.

import type { Scope } from "./scope.js";
import { closest, is, matches, parentsOf } from "./tree.js";
import type { Field } from "./types.js";
import type { View } from "./view.js";

/** One action on a field. */
export interface Job extends Scope {
  /** Throws a Refusal once the batch has been stopped. Long waits call it. */
  proceed(): void;
}

/** Whether a field shows the value that was written. It is given the element, which may have been rendered again. */
export type Check<E = Element> = { holds(element: E): boolean }["holds"]; // As a method, it suits any Element.

/** A list may be long, so an item is named only when that is needed. One that cannot be chosen has no name. */
export type Options = [items: ArrayLike<Element>, nameOf: (item: Element) => string | undefined];

/** How one sort of field is read and written. */
export interface Widget<E extends Element = Element> {
  kind: Field["kind"];
  read(element: E, scope: Scope): string | boolean;
  /** Enters a value as a person would, and leaves the field. It throws a Refusal if it knows that it has failed. */
  write(element: E, value: string, job: Job): Promise<Check<E>>;
  /** What the snapshot says of it besides. */
  details?(element: E, view: View): Partial<Field>;
  options?(element: E, view: View): Options | undefined;
  /** Its state for `restore`, if that is not its value. */
  save?(element: E, scope: Scope): string;
  /** Puts a saved state back, if `write` would not. */
  restore?(element: E, state: string, job: Job): Promise<unknown>;
}

export interface Control {
  widget: Widget;
  /** How many fields each element of the page holds. */
  counts: WeakMap<Node, number>;
}

/** What the last listing found each field and button to be. */
export const controls = new WeakMap<Element, Control>();

export const widgetOf = (element: Element): Widget => controls.get(element)!.widget;

export const fieldsIn = (node: Node, listedWith: Element): number => controls.get(listedWith)?.counts.get(node) ?? 0;

/** The elements around a field or a group that hold no other field, nearest first. */
export function wrappersOf(element: Element, listedWith = element): Element[] {
  const parents = parentsOf(element).slice(0, 10);
  const own = fieldsIn(element, listedWith);
  const end = parents.findIndex(
    (parent) => fieldsIn(parent, listedWith) > own || matches(parent, "body,main,section,form,dialog,[role=dialog]"),
  );
  return end < 0 ? parents : parents.slice(0, end);
}

export function isCheckable(element: Element): element is HTMLInputElement & { type: "checkbox" | "radio" } {
  return is(element, "input") && (element.type === "checkbox" || element.type === "radio");
}

export function isCheckedComponent(element: Element): boolean {
  return "formAssociated" in element.constructor && typeof (element as HTMLInputElement).checked === "boolean";
}

export function isChecked(element: Element): boolean {
  const { checked } = element as HTMLInputElement;
  return isCheckable(element) || isCheckedComponent(element) ? checked : matches(element, "[aria-checked=true]");
}

export function isDisabled(element: Element): boolean {
  return !!closest(element, "button:disabled,[aria-disabled=true]") || matches(element, ":disabled");
}

export function isReadOnly(element: Element): boolean {
  return matches(element, "[readonly],[aria-readonly=true]");
}

/** Whether text can be typed into an element. */
export function isTypable(element: Element): element is HTMLInputElement {
  return matches(element, "input:read-write,textarea:read-write") && !isReadOnly(element);
}

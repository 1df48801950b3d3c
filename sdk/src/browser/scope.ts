// What the agent may see and touch. Reading and acting both ask here.

import { closest, contains, is, isShown, matches, parentsOf } from "./tree.js";
import type { PageOptions, Root } from "./types.js";

export interface Scope {
  root: Root;
  /** A selector for every excluded region. */
  excluded: string;
  options: PageOptions;
}

export function scopeOf(options: PageOptions): Scope {
  const { root = document, exclude } = options;
  // A null root is a ref that is not set yet. Taking the document would show more than the app meant to.
  if (!root) throw new TypeError("The root is null.");
  if (!root.nodeType) throw new TypeError("The root must be an element, and not a selector or a ref.");
  if (exclude) matches(document.documentElement, exclude); // Throws if it is not a selector.
  return { root, excluded: "[data-browser-tool-exclude]" + (exclude ? `,${exclude}` : ""), options };
}

export function isExcluded(element: Element, scope: Scope): boolean {
  return !!closest(element, scope.excluded);
}

/** Whether an element is below the root, not excluded, and shown to the user. */
export function inScope(element: Element, scope: Scope): boolean {
  return (
    (scope.root === document || contains(scope.root, element)) &&
    !closest(element, "[hidden],[inert],[aria-hidden=true]") &&
    !isExcluded(element, scope) &&
    isInShownFrames(element) &&
    isShown(element) &&
    // An editor is read and replaced whole, so one with an excluded part is left alone.
    !((element as HTMLElement).isContentEditable && element.querySelector(scope.excluded))
  );
}

const isInShownFrames = (element: Element): boolean =>
  element.ownerDocument === document || parentsOf(element).every((parent) => !is(parent, "iframe") || isShown(parent));

/**
 * Whether a person could use a field. One that is not rendered counts if it is worked through something that is: a
 * checkbox or radio through its label, and a file input through a button beside it.
 */
export function isUsable(element: Element, scope: Scope): boolean {
  if (inScope(element, scope)) return true;
  if (!is(element, "input") || isExcluded(element, scope)) return false;
  const proxy =
    element.type === "file"
      ? element.parentElement
      : matches(element, "[type=checkbox],[type=radio]") && element.ariaHidden !== "true" && element.labels?.[0];
  return !!proxy && inScope(proxy, scope);
}

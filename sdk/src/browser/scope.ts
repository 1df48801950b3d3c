// What the agent may see and touch. Reading and acting both ask here.

import { ancestry, closest, is, isElement, matches } from "./tree.js";
import type { PageOptions, Root } from "./types.js";

export interface Scope {
  root: Root;
  /** A selector for every excluded region. */
  excluded: string;
}

export function scopeOf({ root = document, exclude }: PageOptions): Scope {
  // A null root is a ref that is not set yet. Taking the document would show more than the app meant to.
  if (!root) throw new TypeError("The root is null.");
  if (!root.nodeType) throw new TypeError("The root must be an element, and not a selector or a ref.");
  if (exclude) matches(document.documentElement, exclude); // Throws if it is not a selector.
  return { root, excluded: "[data-browser-tool-exclude]" + (exclude ? `,${exclude}` : "") };
}

export function isExcluded(element: Element, scope: Scope): boolean {
  return !!closest(element, scope.excluded);
}

/** Whether an element is below the root, not excluded, and shown to the user. */
export function inScope(element: Element, scope: Scope): boolean {
  const path = [...ancestry(element)];
  const offLimits = `[hidden],[inert],[aria-hidden=true],${scope.excluded}`;
  return (
    path.includes(scope.root) &&
    !path.some((node) => isElement(node) && matches(node, offLimits)) &&
    isShown(element) &&
    path.every((node) => !is(node, "iframe") || isShown(node)) &&
    // An editor is read and replaced whole, so one with an excluded part is left alone.
    !((element as HTMLElement).isContentEditable && element.querySelector(scope.excluded))
  );
}

function isShown(element: Element): boolean {
  return element.checkVisibility({ visibilityProperty: true, checkVisibilityCSS: true });
}

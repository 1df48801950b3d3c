// The ids of a page at one moment, with enough about each element to know it again later.

import { button } from "./button.js";
import { groupBy } from "./collect.js";
import { isCheckable, widgetOf } from "./control.js";
import { find } from "./find.js";
import { type Labels, labels } from "./label.js";
import { watchPerson } from "./person.js";
import type { Scope } from "./scope.js";
import { MARK, selectors } from "./selector.js";
import { watchPasswords } from "./sensitive.js";
import { attribute, treeOf } from "./tree.js";

export interface Entry {
  id: string;
  selector: string;
  element: WeakRef<Element>;
  signature: string;
  /** The elements that had this signature, as the rows of a table do, and this one's place among them. */
  duplicates: { all: WeakSet<Element>; count: number; index: number };
}

export interface Listing {
  /** In document order. */
  elements: Map<Element, Entry>;
  byId: Map<string, Entry>;
  bySignature: Map<string, Element[]>;
}

/** Lists the fields and buttons that are in scope. */
export function list(scope: Scope): Listing {
  const found = find(scope);
  new Set(found.map(treeOf)).forEach(watchPasswords);
  new Set(found.map((element) => element.ownerDocument)).forEach(watchPerson);

  const names = labels(scope);
  const bySignature = groupBy(found, (element) => signatureOf(element, names));
  const identities = new Map<Element, Pick<Entry, "signature" | "duplicates">>();
  for (const [signature, duplicates] of bySignature) {
    const all = new WeakSet(duplicates);
    duplicates.forEach((duplicate, index) =>
      identities.set(duplicate, { signature, duplicates: { all, count: duplicates.length, index } }),
    );
  }

  const selectorOf = selectors();
  const listing: Listing = { elements: new Map(), byId: new Map(), bySignature };
  for (const element of found) {
    // A repeated mark names the first element. Later fields go by their selectors.
    const mark = listing.byId.has(`bt:${markOf(element)}`) ? "" : markOf(element);
    if (!mark && markOf(element) && widgetOf(element) === button) continue;
    const selector = selectorOf(element, mark);
    const id = mark ? `bt:${mark}` : `css:${selector}`;
    const entry = { id, selector, element: new WeakRef(element), ...identities.get(element)! };
    listing.elements.set(element, entry);
    listing.byId.set(id, entry);
  }
  return listing;
}

/** What stays the same when a field is moved or rendered again, and differs when its element is reused for another. */
export function signatureOf(element: Element, names: Labels): string {
  const key = markOf(element) || element.getAttribute("id");
  // A label may change, as when it gains an error message, so it counts only where no key names the field. In a
  // shadow root none does: every instance of a component has the same.
  const named = key && treeOf(element) === element.ownerDocument;
  return JSON.stringify([
    widgetOf(element).kind,
    key,
    element.getAttribute("name"),
    isCheckable(element) && element.type === "radio" && element.value,
    !named && [labelOf(element, names), names.ofGroup(element)],
  ]);
}

export function labelOf(element: Element, names: Labels): string {
  return widgetOf(element) === button ? names.ofItem(element) || markOf(element) : names.of(element);
}

export const markOf = (element: Element): string => attribute(element, MARK).trim();

import { contains, descendants, isShown, matches } from "./tree.js";

/** The modal dialog that is on top, if any. `all` are the page's elements. */
export function topModal(all: Element[] = descendants(document)): Element | undefined {
  const open = all.filter((element) => matches(element, "dialog:modal,[aria-modal=true]") && isShown(element));
  // Libraries hide a dialog that lies under another, and the browser moves the focus into the one on top.
  const exposed = open.filter((dialog) => !dialog.closest("[inert],[aria-hidden=true]"));
  const native = exposed.filter((dialog) => matches(dialog, ":modal:focus-within"));
  return native.at(-1) ?? exposed.at(-1);
}

export const isUnder = (modal: Element | undefined, element: Element): boolean => !!modal && !contains(modal, element);

// Text as a person reads it.

import type { Scope } from "./scope.js";
import { childrenOf, isElement, matches } from "./tree.js";

export function collapse(text: string | null | undefined): string {
  return (text ?? "").replace(/[\s\u200b]+/g, " ").trim();
}

export const hasWords = (text: string): boolean => /[\p{L}\p{N}]/u.test(text);

/** Drops what does not tell two names apart: case, spacing, accents and emoji. */
export function fold(text: string): string {
  return collapse(text.normalize("NFD").replace(/\p{M}|\p{Extended_Pictographic}|\p{RI}/gu, "")).toLowerCase();
}

/** The text that is directly in an element. */
export function ownText(element: Element): string {
  return collapse(childrenOf(element).reduce((text, node) => text + (node.nodeType === 3 ? node.nodeValue! : ""), ""));
}

/** The lines that an element shows, apart from icons, announcements and the elements that `skip` picks. */
export function linesOf(root: Element, scope: Scope, skip?: (element: Element) => boolean): string[] {
  const unread = `style,svg,select,textarea,[aria-hidden=true],[aria-live],[role=tooltip],${scope.excluded}`;
  function read(node: Node): string {
    if (!isElement(node)) return node.nodeType === 3 ? node.nodeValue!.replace(/\s+/g, " ") : "";
    if (node !== root && (matches(node, unread) || skip?.(node))) return "";
    const { display, visibility, position } = getComputedStyle(node);
    const forScreenReaders = position === "absolute" && node.clientWidth < 2;
    if (display === "none" || visibility === "hidden" || forScreenReaders) return "";
    const text = childrenOf(node).map(read).join("");
    return /^(inline|contents)$/.test(display) ? text : `\n${text}\n`;
  }
  return read(root).split("\n").map(collapse).filter(hasWords);
}

/** The items of a JSON array, or undefined for any other text. */
export function parseList(value: string): string[] | undefined {
  try {
    const list: unknown = JSON.parse(value);
    return Array.isArray(list) ? list.map(String) : undefined;
  } catch {
    return undefined;
  }
}

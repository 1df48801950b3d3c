// The page as one tree, through open shadow roots and same-origin frames. Each frame has classes of its own, so
// elements are told apart by name and never with instanceof.

import { cached } from "./collect.js";
import type { Root } from "./types.js";

export type Tree = Document | ShadowRoot;

export function is<Tag extends keyof HTMLElementTagNameMap>(node: Node, tag: Tag): node is HTMLElementTagNameMap[Tag] {
  return (node as Element).localName === tag;
}

export function isElement(node: Node): node is Element {
  return node.nodeType === Node.ELEMENT_NODE;
}

/** Goes by the prototype, since a form's controls hide its members of the same name. */
export function matches(element: Element, selector: string): boolean {
  return Element.prototype.matches.call(element, selector);
}

export const attribute = (element: Element, name: string): string => element.getAttribute(name) ?? "";

/** The elements whose ids an element gives in these attributes. */
export function referenced(element: Element, ...names: string[]): Element[] {
  const ids = names.flatMap((name) => attribute(element, name).match(/\S+/g) ?? []);
  return ids.flatMap((id) => treeOf(element).getElementById(id) ?? []);
}

export function isShown(element: Element): boolean {
  return element.checkVisibility({ visibilityProperty: true, checkVisibilityCSS: true });
}

export function focusedIn(tree: Tree = document): HTMLElement | null {
  const element = tree.activeElement as HTMLElement | null;
  const inner = element && treeIn(element);
  return (inner && focusedIn(inner)) ?? element;
}

export function treeOf(element: Element): Tree {
  return element.getRootNode() as Tree;
}

/** The tree that an element holds. It is null for a closed shadow root, and for a frame of another origin. */
export function treeIn(host: Element): Tree | null {
  return is(host, "iframe") ? host.contentDocument : host.shadowRoot;
}

/** The shadow host or frame element that holds a tree. The library's own document has none. */
export function hostOf(tree: Node): Element | null | undefined {
  if (tree.nodeType === Node.DOCUMENT_FRAGMENT_NODE) return (tree as ShadowRoot).host;
  return tree === document ? null : (tree as Document).defaultView?.frameElement;
}

const above = (node: Node): Node | null | undefined =>
  (node as Element).assignedSlot ?? node.parentNode ?? hostOf(node);

/** A node and all that it is rendered inside, nearest first. */
export function ancestry(start: Node): Node[] {
  const path = [];
  for (let node: Node | null | undefined = start; node; node = above(node)) path.push(node);
  return path;
}

/** The elements that an element is rendered inside, nearest first. The caller must not change the list. */
export const parentsOf = cached((element: Element): Element[] => {
  let parent = above(element);
  while (parent && !isElement(parent)) parent = above(parent);
  return parent ? [parent, ...parentsOf(parent)] : [];
});

export const contains = (outer: Node, inner: Node): boolean => ancestry(inner).includes(outer);

export function closest(element: Element, selector: string): Element | undefined {
  // Most pages have no shadow root or frame above a field, and the browser's own search is much the quicker.
  if (isPlain(element)) return Element.prototype.closest.call(element, selector) ?? undefined;
  return [element, ...parentsOf(element)].find((one) => matches(one, selector));
}

const isPlain = cached((element: Element): boolean => {
  const parent = element.parentElement;
  return parent ? !element.assignedSlot && isPlain(parent) : element === document.documentElement;
});

/** An element's children as they are rendered: its shadow root's, or what a slot is given. */
export function childrenOf(element: Element): Node[] {
  if (is(element, "slot")) return element.assignedNodes({ flatten: true });
  const children = [];
  // A loop, since a NodeList and its iterator cost several times as much.
  for (let child = (element.shadowRoot ?? element).firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

/** An element and those that are rendered inside it, or those of them that match a selector. */
export function within(element: Element, selector?: string, found: Element[] = []): Element[] {
  if (!selector || matches(element, selector)) found.push(element);
  for (const child of childrenOf(element)) if (isElement(child)) within(child, selector, found);
  return found;
}

/**
 * The elements below a root, in document order, with the contents of a shadow root or frame after its host. It
 * leaves out the options of selects, which may be most of a page.
 */
export function descendants(root: Root, found: Element[] = []): Element[] {
  const enter = (host: Element): void => {
    const tree = treeIn(host);
    if (tree) descendants(tree, found);
  };
  if (isElement(root)) enter(root);
  for (const element of root.querySelectorAll(":not(option)")) {
    found.push(element);
    enter(element);
  }
  return found;
}

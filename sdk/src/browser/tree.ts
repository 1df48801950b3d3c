// The page as one tree, through open shadow roots and same-origin frames. Each frame has classes of its own, so
// elements are told apart by name and never with instanceof.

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

/** A node and all that it is rendered inside, nearest first. */
export function* ancestry(start: Node): Generator<Node> {
  let node: Node | null | undefined = start;
  while (node) {
    yield node;
    node = (node as Element).assignedSlot ?? node.parentNode ?? hostOf(node);
  }
}

export function closest(element: Element, selector: string): Element | undefined {
  for (const node of ancestry(element)) if (isElement(node) && matches(node, selector)) return node;
  return undefined;
}

/** The elements below a root, in document order, with the contents of a shadow root or frame after its host. */
export function* descendants(root: Root): Generator<Element> {
  if (isElement(root)) yield* hosted(root);
  for (const element of root.querySelectorAll("*")) {
    yield element;
    yield* hosted(element);
  }
}

function hosted(host: Element): Iterable<Element> {
  const tree = treeIn(host);
  return tree ? descendants(tree) : [];
}

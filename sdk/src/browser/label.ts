import { cached, groupBy, memoize } from "./collect.js";
import { controls, fieldsIn, wrappersOf } from "./control.js";
import { type Scope, isExcluded } from "./scope.js";
import { ownsId } from "./selector.js";
import { collapse, hasWords } from "./text.js";
import { type Tree, attribute, childrenOf, closest, contains, is, isElement, isShown } from "./tree.js";
import { matches, parentsOf, referenced, treeOf, within } from "./tree.js";

export interface Labels {
  /** A field's label. */
  of(element: Element): string;
  /** The label that the markup ties to an element, or "". */
  given(element: Element): string;
  /** The name of a button or an option, which may be its text, or "". */
  ofItem(element: Element): string;
  /** The name of the nearest fieldset or ARIA group, or "". */
  ofGroup(element: Element): string;
}

const GROUPS = "fieldset,[role=group],[role=radiogroup]";

/** What a control holds is never part of a label: it may be a list of options, or a secret. */
const NOT_WORDS = "input,select,textarea,[contenteditable],[role=combobox],[role=listbox],[role=spinbutton]";

/** The result is valid until the page changes. */
export function labels(scope: Scope): Labels {
  // An input's own `labels` searches the whole tree each time.
  const byTarget = memoize((tree: Tree) => groupBy(tree.querySelectorAll("label"), (label) => label.htmlFor));
  const unread = `${NOT_WORDS},script,style,datalist,[aria-hidden=true],${scope.excluded}`;

  function words(node: Node): string {
    if (!isElement(node)) return node.nodeType === 3 ? node.nodeValue! : "";
    return matches(node, unread) || controls.has(node) ? "" : childrenOf(node).map(words).join("");
  }

  function text(element: Element | null | undefined): string {
    if (!element || matches(element, NOT_WORDS) || isExcluded(element, scope)) return "";
    return collapse(childrenOf(element).map(words).join(""));
  }

  function ariaName(element: Element): string {
    // A select is often labelled by its own value too. Only a group may hold its label.
    const isLabel = (part: Element) => !contains(element, part) || (part !== element && matches(element, GROUPS));
    const parts = referenced(element, "aria-labelledby").filter(isLabel);
    return collapse(attribute(element, "aria-label")) || collapse(parts.map(text).join(" "));
  }

  const readGiven = (element: Element): string =>
    (ownsId(element) && text(byTarget(treeOf(element)).get(element.id)?.[0])) ||
    ariaName(element) ||
    text(closest(element, "label"));
  const given = cached(readGiven, labels);

  /** What stands before an element or one of its wrappers, since the last other field, nearest first. */
  function before(element: Element, listedWith: Element): Element[] {
    const found = [];
    for (const start of [element, ...wrappersOf(element, listedWith)]) {
      for (let at = start.previousElementSibling; at && found.length < 20; at = at.previousElementSibling) {
        if (fieldsIn(at, listedWith)) return found;
        found.push(at);
      }
    }
    return found;
  }

  /** A label that only the layout ties to an element: a wrapper's name, or a label element that is no other field's. */
  function nearby(element: Element, listedWith: Element): string {
    const wrappers = wrappersOf(element, listedWith);
    const isFree = (label: Element) => is(label, "label") && !(label.control && controls.has(label.control));
    const candidates = [...before(element, listedWith), ...wrappers].flatMap((near) => within(near, "label"));
    return wrappers.map(ariaName).find(Boolean) || candidates.filter(isFree).map(text).find(Boolean) || "";
  }

  /** The nearest short text that stands above a field or to its left, and not in it, as its value would. */
  function caption(element: Element): string {
    const { top, left } = element.getBoundingClientRect();
    const frame = wrappersOf(element).find((wrapper) => getComputedStyle(wrapper).borderBottomStyle !== "none");
    const isOutside = (near: Element) => {
      const box = near.getBoundingClientRect();
      return box.bottom <= top + 1 || (box.right <= left + 1 && !(frame && contains(frame, near)));
    };
    const texts = before(element, element)
      .filter((near) => !matches(near, "legend,label,button") && isShown(near) && isOutside(near))
      .map(text);
    return texts.find((near) => hasWords(near) && near.length < 80) ?? "";
  }

  const groupName = memoize(
    (group: Element) => ariaName(group) || text(group.querySelector(":scope > legend")) || given(group),
  );

  /** Radios with no group around them may still have a label before their common parent. */
  const parentNames = new Map<Element, string>();
  function radiosName(own: Element, radio: Element): string {
    const [parent] = parentsOf(own);
    if (!parent || matches(parent, "form,body")) return "";
    if (!parentNames.has(parent)) parentNames.set(parent, nearby(parent, radio));
    return parentNames.get(parent)!;
  }

  return {
    given,
    of: (element) =>
      given(element) ||
      collapse(attribute(element, "title")) ||
      nearby(element, element) ||
      collapse(attribute(element, "name")) ||
      (!is(element, "input") && caption(element)) ||
      collapse(attribute(element, "placeholder")) ||
      (/^[a-z]+$/i.test(attribute(element, "id")) ? "" : caption(element)) || // A generated id says nothing.
      collapse(attribute(element, "id")) ||
      "unnamed-field",
    ofItem: (element) =>
      given(element) ||
      text(element) ||
      collapse(attribute(element, "title") || (is(element, "input") ? element.value : "")),
    ofGroup(element) {
      const group = closest(element, GROUPS);
      if (!group && matches(element, "input[type=radio]"))
        return radiosName(wrappersOf(element).at(-1) ?? element, element);
      if (!group || group === element) return "";
      return groupName(group) || (is(group, "fieldset") ? "" : nearby(group, element));
    },
  };
}

import { groupBy, memoize } from "./collect.js";
import { kindOf } from "./control.js";
import { type Scope, isExcluded } from "./scope.js";
import { ownsId } from "./selector.js";
import { type Tree, closest, is, isElement, matches, treeOf } from "./tree.js";

export interface Labels {
  of(element: Element): string;
  /** The name of the nearest fieldset or ARIA group, or "". */
  ofGroup(element: Element): string;
}

export function collapse(text: string | null | undefined): string {
  return (text ?? "").replace(/\s+/g, " ").trim();
}

/** The result is valid until the page changes. */
export function labels(scope: Scope): Labels {
  // An input's own `labels` searches the whole tree each time.
  const byTarget = memoize((tree: Tree) => groupBy(tree.querySelectorAll("label"), (label) => label.htmlFor));

  // What a control holds is never part of a label: it may be a list of options, or a secret.
  function words(node: Node): string {
    if (!isElement(node)) return node.nodeType === Node.TEXT_NODE ? node.nodeValue! : "";
    if (kindOf(node) || matches(node, `script,style,datalist,${scope.excluded}`)) return "";
    const children = is(node, "slot") ? node.assignedNodes({ flatten: true }) : [...node.childNodes];
    return children.map(words).join("");
  }

  function text(element: Element | null | undefined): string {
    return element && !isExcluded(element, scope) ? collapse(words(element)) : "";
  }

  function ariaName(element: Element): string {
    const ids = element.getAttribute("aria-labelledby")?.match(/\S+/g) ?? [];
    return (
      collapse(element.getAttribute("aria-label")) ||
      collapse(ids.map((id) => text(treeOf(element).getElementById(id))).join(" "))
    );
  }

  const groupName = memoize((group: Element) => ariaName(group) || text(group.querySelector(":scope > legend")));

  return {
    of: (element) =>
      (ownsId(element) && text(byTarget(treeOf(element)).get(element.id)?.[0])) ||
      ariaName(element) ||
      text(closest(element, "label")) ||
      collapse(element.getAttribute("name")) ||
      collapse(element.getAttribute("id")) ||
      "unnamed-field",
    ofGroup(element) {
      const group = closest(element, "fieldset,[role=group],[role=radiogroup]");
      return group ? groupName(group) : "";
    },
  };
}

import { groupBy, memoize } from "./collect.js";
import { type Tree, hostOf, treeOf } from "./tree.js";

export const MARK = "data-browser-tool-id";

/** Returns a function that gives an element's selector, by its mark if one is passed. It is valid until the page changes. */
export function selectors(): (element: Element, mark?: string) => string {
  const stepsBelow = memoize((parent: ParentNode) => {
    const steps = new Map<Element, string>();
    const counts = new Map<string, number>();
    for (let child = parent.firstElementChild; child; child = child.nextElementSibling) {
      const count = (counts.get(child.localName) ?? 0) + 1;
      counts.set(child.localName, count);
      steps.set(child, `${CSS.escape(child.localName)}:nth-of-type(${count})`);
    }
    return steps;
  });
  const stepOf = (element: Element) => stepsBelow(element.parentNode!).get(element)!;
  const allElements = memoize((tree: Tree) => [...tree.querySelectorAll(":not(option)")]);
  const byStep = memoize((elements: Element[]) => groupBy(elements, stepOf));
  const parentsOf = memoize((elements: Element[]) => elements.flatMap((element) => element.parentElement ?? []));

  // The shortest chain of steps that only this element matches. Asking querySelectorAll about each chain would be
  // quadratic, so the candidates are narrowed a step at a time, and chains with a common end share that work.
  function chainOf(element: Element): string {
    const steps: string[] = [];
    let candidates = allElements(treeOf(element));
    for (let at: Element | null = element; at; at = at.parentElement) {
      steps.unshift(stepOf(at));
      candidates = byStep(candidates).get(stepOf(at))!;
      if (candidates.length === 1) return steps.join(" > ");
      candidates = parentsOf(candidates);
    }
    return [":host", ...steps].join(" > ");
  }

  function selectorOf(element: Element, mark?: string): string {
    const tree = treeOf(element);
    const host = hostOf(tree);
    const prefix = host ? `${selectorOf(host)} >>> ` : "";
    if (mark) return `${prefix}[${MARK}="${CSS.escape(mark)}"]`;
    return prefix + (ownsId(element) ? `#${CSS.escape(element.id)}` : chainOf(element));
  }

  return selectorOf;
}

/** Of several elements with one id, the first is the one that selectors and labels mean. */
export function ownsId(element: Element): boolean {
  return !!element.id && treeOf(element).getElementById(element.id) === element;
}

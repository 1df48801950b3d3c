// The items of a list, whether it is always shown or opens.

import { type Job, isChecked, isDisabled } from "../control.js";
import { click, fire } from "../events.js";
import type { Labels } from "../label.js";
import { type Scope, isExcluded } from "../scope.js";
import { linesOf, ownText } from "../text.js";
import { attribute, closest, isShown, matches, parentsOf, within } from "../tree.js";
import { nextTask, until } from "../wait.js";

export const OPTIONS = "[role=option],[role=treeitem],[role=menuitemradio],[role=menuitemcheckbox]";

const LINK = "a[href]:not([href^='#'],[href^='javascript:'])";

/** How long a virtualised list is scrolled through, in milliseconds. */
const SCROLL_TIME = 20_000;

export const isSelected = (option: Element): boolean =>
  [...within(option), ...(matches(option, "[role]") ? [] : parentsOf(option).slice(0, 1))].some(
    (part) => isChecked(part) || matches(part, "[aria-selected=true],[aria-pressed=true]"),
  );

/** An option that is a link, as a search's result may be, would leave the page. */
export function isOffered(option: Element, scope: Scope): boolean {
  const isLink = closest(option, LINK) || within(option, LINK).length;
  return !isLink && !isDisabled(option) && !isExcluded(option, scope);
}

/** What an option may be called: its text, its label, its first line, its value, and what `Create "…"` would make. */
export function namesOf(option: Element, scope: Scope, names: Labels): string[] {
  const lines = linesOf(option, scope);
  const [text, label] = [lines.join(" "), names.ofItem(option)];
  const value = attribute(option, "data-value") || attribute(option, "value");
  return [
    text || label,
    label,
    lines[0] ?? "",
    value,
    /^(?:create|add|new|use)\b.*?["“](.+)["”]$/i.exec(text)?.[1] ?? "",
  ];
}

/** Clicks an option's text, since what listens may be inside the option. */
export function clickOption(option: Element, init?: object): Promise<void> {
  return click(within(option).find((part) => ownText(part) && isShown(part)) ?? option, init);
}

/** Scrolls a list from its top until `look` finds something. A virtualised list has only the rows in view. */
export async function scrollFor<T>(rows: () => Element[], look: () => T, job: Job): Promise<T | undefined> {
  const scrolls = (parent: Element) =>
    parent.scrollHeight > parent.clientHeight + 10 && getComputedStyle(parent).overflowY !== "visible";
  // It may measure its rows before it makes room for them all.
  const scroller = await until(() => rows().slice(0, 1).flatMap(parentsOf).slice(0, 6).find(scrolls), 200);
  if (!scroller || scroller === scroller.ownerDocument.body) return undefined;
  const contents = () => scroller.textContent;
  const span = () => rows().reduce((sum, row) => sum + (row as HTMLElement).offsetHeight, 0);
  const deadline = performance.now() + SCROLL_TIME;
  for (let top = 0; performance.now() < deadline; top += Math.max(scroller.clientHeight * 0.9, span() * 0.6)) {
    job.proceed();
    const [old, last] = [contents(), top + scroller.clientHeight >= scroller.scrollHeight];
    scroller.scrollTop = top;
    fire(scroller, "scroll", Event, { bubbles: false });
    await nextTask();
    // At its end, a list may load more.
    const grew = await until(() => contents() !== old, last ? 600 : 60);
    const found = look();
    if (found || (last && !grew)) return found;
    top = Math.min(top, scroller.scrollTop);
  }
  return undefined;
}

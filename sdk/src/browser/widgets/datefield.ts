// Gets a date into a field that keeps it as text. Where the order of day and month is not known, nothing is guessed.

import { type Check, type Job, isTypable } from "../control.js";
import { click, type } from "../events.js";
import { labels } from "../label.js";
import { Refusal } from "../refusal.js";
import { linesOf } from "../text.js";
import { attribute, contains, matches, parentsOf, referenced, within } from "../tree.js";
import { FRAMES, sleep, until } from "../wait.js";
import { monthOf, monthsIn, pickDay } from "./calendar.js";
import { type Day, type Order, formatDate, orderOf, patternIn, readDate, showsDate, toIso } from "./date.js";
import { shownIn } from "./frame.js";
import { Popup } from "./popup.js";
import { trySpellings } from "./typing.js";

const PATTERNS = ["yyyy-mm-dd", "mm/dd/yyyy", "dd/mm/yyyy", "dd.mm.yyyy", "yyyy/mm/dd", "dd-mm-yyyy"];

/** The order in which each field has been seen to show a date. */
const orders = new WeakMap<Element, Order>();

/** The date that a field meant by a text that it showed, if that is clear. */
export function pickedDate(element: Element, text: string): string | undefined {
  const day = readDate(text, orders.get(element));
  return day && day[0] > 999 ? toIso(day) : undefined;
}

/**
 * Enters a date through the field's calendar, or else, if `mayType`, by typing it. It returns undefined if the field
 * turns out to have nothing to do with dates.
 */
export async function enterDate(element: Element, day: Day, job: Job, mayType: boolean): Promise<Check | undefined> {
  const hints = [
    attribute(element, "placeholder"),
    labels(job).given(element),
    attribute(element, "title"),
    ...referenced(element, "aria-describedby").map((hint) => hint.textContent),
    ...shownIn(element, job),
  ];
  const example = hints.find((hint) => /\b\d\d?[./-]\d\d?[./-]\d{4}\b/.test(hint));
  // No country puts the month first and dots between.
  const pattern = hints.map(patternIn).find(Boolean) ?? (/\d\.\d/.test(example ?? "") ? "dd.mm.yyyy" : undefined);
  const textOf = (now: Element) => shownIn(now, job).join(" ");
  const before = textOf(element);

  if (await useCalendar(element, day, pattern, job)) {
    // The day that was clicked is beyond doubt, so the text only has to agree with it.
    const order = (["mdy", "dmy"] as const).find((each) => showsDate(textOf(element), day, each));
    if (order && day[1] !== day[2] && textOf(element) !== before) orders.set(element, order);
    return (now) => showsDate(textOf(now), day, pattern ? orderOf(pattern) : orders.get(element));
  }
  if (!mayType || !isTypable(element)) return undefined;

  const isValid = () => !matches(element, "[aria-invalid=true]");
  const enter = (format: string, date: Day, holds: Check) =>
    trySpellings(element, [formatDate(format, date)], holds, job);
  const shownAs = (order?: Order) => (now: Element) => showsDate(textOf(now), day, order);
  if (pattern) {
    await enter(pattern, day, shownAs(orderOf(pattern)));
    return shownAs(orderOf(pattern));
  }
  const isAsWritten = (now: Element) => textOf(now) === toIso(day);
  const wasValid = isValid();
  if (!example && (await enter(PATTERNS[0]!, day, isAsWritten)) && (isValid() || !wasValid)) return isAsWritten;

  // A day above 12 cannot be taken for a month, so it shows which orders the field takes.
  const probe: Day = [day[0], day[1], day[2] > 12 ? day[2] : 13];
  const taken = new Map<Order, string>();
  for (const format of PATTERNS.slice(1)) {
    if (!(await enter(format, probe, (now) => showsDate(textOf(now), probe))) || (wasValid && !isValid())) continue;
    const shown = patternIn(textOf(element)) ?? format;
    if (!shown.startsWith("mm.") && !taken.has(orderOf(shown))) taken.set(orderOf(shown), format);
  }
  if (taken.size > 1) throw new Refusal("nothing shows whether it wants the day or the month first; ask the user");
  const [order, format] = [...taken][0] ?? [undefined, PATTERNS[0]!];
  await enter(format, day, shownAs(order));
  return order ? shownAs(order) : isAsWritten;
}

/** Returns false if no calendar opens. */
async function useCalendar(element: Element, day: Day, pattern: string | undefined, job: Job): Promise<boolean> {
  const popup = new Popup(element, job);
  const months = () => monthsIn(popup.appeared());
  const days = () => popup.note(months().flatMap((month) => month.days));
  try {
    await popup.open(() => days().length || popup.options().length, !pattern || !isTypable(element));
    if (!days().length) return false;
    if (isTypable(element) && Math.abs(months()[0]!.month - monthOf(day)) > 12) {
      // Typing is quicker than paging. A date whose day equals its month lands in that month in either order.
      for (const format of pattern ? [pattern] : ["mm/dd/yyyy", "yyyy-mm-dd", "dd.mm.yyyy"]) {
        await type(element, formatDate(format, [day[0], day[1], day[1]]));
        if (await until(() => months().some(({ month }) => month === monthOf(day)), 100)) break;
      }
      await sleep(FRAMES); // It may render its days again.
    }
    let top: Element | undefined;
    const isOutside = (parent: Element) => !contains(parent, element);
    const root = () =>
      top?.isConnected
        ? top
        : (top = parentsOf(days()[0] ?? element)
            .filter(isOutside)
            .at(-1));
    const isChosen = () =>
      showsDate(shownIn(element, job).join(" "), day, pattern ? orderOf(pattern) : orders.get(element));
    await pickDay(root, day, job, isChosen);

    days();
    const isConfirm = (one: Element) => /^(ok|apply|done|confirm|select)$/i.test(linesOf(one, job).join());
    const confirm = !(await until(() => !popup.expanded, 30)) && root() && within(root()!, "button").find(isConfirm);
    if (confirm) await click(confirm);
    days();
    return true;
  } finally {
    await popup.close();
  }
}

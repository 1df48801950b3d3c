// A month's grid of days. It is known by its run of numbers, and its arrows by what they do.

import { type Job, type Widget, isDisabled } from "../control.js";
import { click, fire } from "../events.js";
import { leave } from "../person.js";
import { Refusal } from "../refusal.js";
import { hasWords, ownText } from "../text.js";
import { closest, contains, is, isShown, matches, parentsOf, within } from "../tree.js";
import { until } from "../wait.js";
import { type Day, monthIn, parseIso, readDate, toIso } from "./date.js";
import { nameOf } from "./frame.js";
import { commit } from "./typing.js";

/** How long a calendar is paged through, in milliseconds. */
const PAGING_TIME = 60_000;

interface Month {
  /** Counted from the year 0. */
  month: number;
  days: Element[];
}

export const monthOf = ([year, month]: Day): number => year * 12 + month - 1;

/** The months that these elements show whole. */
export function monthsIn(elements: Element[]): Month[] {
  const runs: Element[][] = [[]];
  for (const element of elements) {
    const text = ownText(element);
    if (!/^\d\d?$/.test(text) || !isShown(element) || closest(element, "th,[role=rowheader]")) continue;
    if (+text === 1) runs.push([]);
    if (+text === runs.at(-1)!.length + 1) runs.at(-1)!.push(element);
  }
  return runs.flatMap((days) => {
    const month = days.length > 27 && days.length < 32 && monthAround(days[14]!);
    return month ? { month, days } : [];
  });
}

/** By the label of its 15th, which no order can misread, or else by the nearest heading. */
function monthAround(middle: Element): number | undefined {
  const parents = parentsOf(middle).slice(0, 10);
  const values = [middle, ...parents.slice(0, 3)].flatMap((one) => [...one.attributes].map(({ value }) => value));
  const date = values.map((value) => readDate(value)).find((day) => day?.[2] === 15 && day[0] > 999 && day[1] < 13);
  if (date) return monthOf(date);
  const textOf = (one: Element) =>
    is(one, "select") ? one.selectedOptions[0]?.text : is(one, "input") ? one.value : ownText(one);
  for (const parent of parents) {
    const text = within(parent).filter(isShown).map(textOf).join(" ");
    const [, year, number] = /(\d{4})(?:\s*[年년./-]\s*(\d\d?))?/.exec(text) ?? [];
    const month = year && (monthIn(text) ?? Number(number));
    if (month) return monthOf([+year, month, 1]);
  }
  return undefined;
}

/** The controls that may turn the page: those named so, or else those above the days that have only an icon. */
function arrowsIn(root: Element, months: Month[]): Element[] {
  const hasPointer = (one: Element) => getComputedStyle(one).cursor === "pointer";
  const all = within(root);
  const clickable = all.filter(
    (one) =>
      isShown(one) && (matches(one, "button,[role=button]") || (hasPointer(one) && !hasPointer(parentsOf(one)[0]!))),
  );
  const named = clickable.filter((one) => /\b(prev|next)/i.test(nameOf(one)));
  const end = all.indexOf(months.at(-1)!.days[0]!);
  const isIcon = (one: Element) => all.indexOf(one) < end && !hasWords(one.textContent) && !matches(one, "input");
  return (named.length ? named : clickable.filter(isIcon)).filter((one) => !isDisabled(one));
}

/** Turns a calendar to a day's month, and clicks the day. A second click could unselect one that `isChosen`. */
export async function pickDay(
  root: () => Element | undefined,
  day: Day,
  job: Job,
  isChosen: () => boolean,
): Promise<void> {
  const target = monthOf(day);
  // While it slides from one month to the next, a calendar may have both under one heading.
  const months = () => {
    const all = root() ? monthsIn(within(root()!)) : [];
    return new Set(all.map(({ month }) => month)).size === all.length && all.length ? all : undefined;
  };
  const distance = (shown: Month[]) => target - shown.at(target > shown[0]!.month ? -1 : 0)!.month;
  if (months() && distance(months()!)) await chooseYear(root()!, day[0]);

  let retried = false;
  const moves = new Map<string, number>(); // by how many months each arrow has turned it
  for (const deadline = performance.now() + PAGING_TIME; performance.now() < deadline;) {
    job.proceed();
    const shown = await until(months, 600);
    if (!shown) break;
    const cell = shown.find(({ month }) => month === target)?.days[day[2] - 1];
    if (cell) {
      if (isDisabled(cell)) break;
      if (!isChosen() || !closest(cell, "[aria-selected=true]")) await click(cell);
      // A day that was rendered again during the click may not have got it.
      if (cell.isConnected || retried || (await until(() => isChosen() || !months(), 200))) return;
      retried = true;
      continue;
    }
    const far = distance(shown);
    const arrows = arrowsIn(root()!, shown).filter((one) => !(far > 0 ? /\bprev/i : /\bnext/i).test(nameOf(one)));
    if (far > 0) arrows.reverse();
    const keyOf = (arrow: Element) => `${far > 0} ${nameOf(arrow) || arrows.indexOf(arrow)}`;
    const gain = (arrow: Element) => Math.abs(far) - Math.abs(far - (moves.get(keyOf(arrow)) ?? 0));
    const best = [...arrows].sort((a, b) => gain(b) - gain(a)).find((arrow) => gain(arrow) > 0);
    const untried = arrows.slice(0, best ? 2 : 6).find((arrow) => !moves.has(keyOf(arrow)));
    const arrow = Math.abs(far) > 11 ? (untried ?? best) : (best ?? untried);
    if (!arrow) break;
    await click(arrow);
    const moved = await until(() => far - distance(months() ?? shown), 600);
    moves.set(keyOf(arrow), moved);
    if (!months() && !moved) await click(arrow); // It has switched to a list of years.
  }
  throw new Refusal("its calendar does not offer that day");
}

/** Uses the calendar's own list or input of years, if it has one. */
async function chooseYear(root: Element, year: number): Promise<void> {
  for (const control of within(root, "select,input")) {
    const option = is(control, "select") && [...control.options].find(({ text }) => +text === year);
    if (option) {
      option.selected = true;
      fire(control, "change");
    } else if (is(control, "input") && /^\d{4}$/.test(control.value)) await commit(control, `${year}`);
  }
}

function selectedIn(element: Element): string {
  const isSelected = (cell: Element) => contains(element, closest(cell, "[aria-selected=true]") ?? document);
  for (const { month, days } of monthsIn(within(element))) {
    const day = days.findIndex(isSelected) + 1;
    if (day) return toIso([Math.floor(month / 12), (month % 12) + 1, day]);
  }
  return "";
}

/** A calendar that is always shown. */
export const calendar: Widget = {
  kind: "text",
  read: selectedIn,
  details: () => ({ widget: "date", format: "YYYY-MM-DD" }),
  async write(element, value, job) {
    const day = parseIso(value);
    if (!day) throw new Refusal("it takes a date as YYYY-MM-DD");
    await pickDay(
      () => element,
      day,
      job,
      () => true,
    );
    await leave();
    return (now) => selectedIn(now) === value;
  },
};

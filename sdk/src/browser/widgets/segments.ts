// A date or a time whose parts are spin buttons. They are told apart by their ranges, which no language changes.

import type { Widget } from "../control.js";
import { command, edit, focus, pressKey, selectContents } from "../events.js";
import { leave } from "../person.js";
import { Refusal } from "../refusal.js";
import { attribute, within } from "../tree.js";
import { nextTask } from "../wait.js";

const PARTS = ["YYYY", "MM", "DD", "hh", "mm", "ss"] as const;
type Part = (typeof PARTS)[number] | "period";

function partsOf(element: Element): Map<Part, Element> {
  const all = within(element, "[role=spinbutton]");
  const maxOf = (segment: Element) => +attribute(segment, "aria-valuemax");
  const hasDate = all.some((segment) => maxOf(segment) > 59 || (maxOf(segment) > 27 && maxOf(segment) < 32));
  const parts = new Map<Part, Element>();
  for (const segment of all) {
    const max = maxOf(segment);
    const isPeriod = max < 2 || /^\s*([ap]\.?\s?m\.?|aa|[上下]午|午[前後])\s*$/i.test(segment.textContent);
    const names: Part[] = isPeriod
      ? ["period"]
      : max > 59
        ? ["YYYY"]
        : max > 31
          ? ["mm", "ss"]
          : max > 27
            ? ["DD"]
            : hasDate && max === 12
              ? ["MM", "hh"]
              : ["hh"];
    const name = names.find((one) => !parts.has(one));
    if (name) parts.set(name, segment);
  }
  return parts;
}

/** Joins the parts that a field has, as ISO 8601 does. */
function join(parts: Map<Part, Element>, textOf: (part: Part) => string): string {
  const group = (names: Part[], separator: string) =>
    names
      .filter((name) => parts.has(name))
      .map(textOf)
      .join(separator);
  return [group(PARTS.slice(0, 3), "-"), group(PARTS.slice(3), ":")].filter(Boolean).join("T");
}

const isAfternoon = (period?: Element): boolean => /p|下|後/i.test(period?.textContent ?? "");

function numberIn(segment: Element): number {
  const isEmpty = segment.hasAttribute("data-placeholder");
  return parseInt(/\d+/.exec(segment.textContent)?.[0] ?? (isEmpty ? "" : attribute(segment, "aria-valuenow")));
}

function read(element: Element): string {
  const parts = partsOf(element);
  const text = join(parts, (name) => {
    let number = numberIn(parts.get(name)!);
    if (name === "hh" && parts.has("period")) number = (number % 12) + (isAfternoon(parts.get("period")) ? 12 : 0);
    return `${number}`.padStart(name.length, "0");
  });
  return text.includes("NaN") ? "" : text;
}

const formatOf = (element: Element): string => join(partsOf(element), String);

async function typeInto(segment: Element, keys: string[]): Promise<void> {
  focus(segment);
  await nextTask();
  for (const key of keys) {
    const text = key.length > 1 ? "" : key;
    selectContents(segment);
    await pressKey(segment, key, () =>
      edit(segment, text, () => command(segment, text ? "insertText" : "delete", text)),
    );
  }
}

export const segments: Widget = {
  kind: "text",
  read,
  details: (element) => ({ widget: "date", format: formatOf(element) }),
  async write(element, value, job) {
    const format = formatOf(element);
    const given = value.replace(" ", "T");
    if (value && given.replace(/\d/g, "0") !== format.replace(/[YMDhms]/g, "0"))
      throw new Refusal(`it takes ${format}`);
    const partOf = (name: Part) => partsOf(element).get(name);
    for (const name of PARTS.filter(partOf)) {
      job.proceed();
      let digits = given.slice(format.indexOf(name)).slice(0, name.length);
      if (name === "hh" && partOf("period")) digits = `${+digits % 12 || 12}`.padStart(2, "0");
      await typeInto(partOf(name)!, value ? [...digits] : Array<string>(name.length).fill("Backspace"));
    }
    const [period, afternoon] = [partOf("period"), +given.slice(format.indexOf("hh")).slice(0, 2) > 11];
    if (period) await typeInto(period, [value ? (afternoon ? "P" : "A") : "Backspace"]);
    if (period && value && isAfternoon(period) !== afternoon) await pressKey(period, "ArrowUp");
    await leave();
    return (now) => read(now) === given;
  },
};

// What a person sees of a widget around its input: the box that looks like the field, and the value or chips in it.

import { cached } from "../collect.js";
import { wrappersOf } from "../control.js";
import type { Scope } from "../scope.js";
import { hasWords, linesOf, ownText } from "../text.js";
import { attribute, contains, is, isShown, matches, parentsOf, referenced, within } from "../tree.js";

const REMOVERS = "button,[role=button],a,[aria-label],[title]";
const REMOVE = /\b(remove|delete|close|dismiss|clear)\b|^[×✕✖x]$/i;

export const nameOf = (element: Element): string =>
  attribute(element, "aria-label") || attribute(element, "title") || ownText(element);

export const isRemover = (element: Element): boolean => matches(element, REMOVERS) && REMOVE.test(nameOf(element));

function hasEdge(element: Element): boolean {
  const { borderBottomWidth, boxShadow } = getComputedStyle(element);
  return parseFloat(borderBottomWidth) > 0 || boxShadow !== "none";
}

/** The element that looks like the field: the nearest with an edge or a cursor of its own, short of the label. */
export const frameOf = cached((element: Element): Element => {
  const cursorOf = (one: Element) => /text|pointer/.test(getComputedStyle(one).cursor);
  let frame = element;
  for (const wrapper of wrappersOf(element).slice(0, 5)) {
    const isEdge = hasEdge(frame) || (frame !== element && cursorOf(frame) && !cursorOf(wrapper));
    if (isEdge || matches(wrapper, "label") || within(wrapper, "label,legend").some((one) => ownText(one))) break;
    frame = wrapper;
  }
  return frame;
});

/** The frame with the buttons and chips that stand beside it. */
export function surroundingsOf(element: Element): Element {
  const wrappers = wrappersOf(element);
  return wrappers.slice(0, wrappers.indexOf(frameOf(element)) + 3).at(-1) ?? element;
}

/** The chips near an input: small things with one line of text and a button that removes them. */
export const chipsOf = cached((element: Element, scope: Scope): { text: string; remover: Element }[] => {
  // Finding the frame takes computed styles, which most fields can do without.
  if (!within(wrappersOf(element).at(-1) ?? element).some(isRemover)) return [];
  const around = surroundingsOf(element);
  const chips = new Map<Element, { text: string; remover: Element }>();
  for (const remover of within(around).filter(isRemover)) {
    if (hasWords(remover.textContent.replace(/x/i, "")) && !contains(frameOf(element), remover)) continue; // It is a list's row.
    const textIn = (chip: Element) => linesOf(chip, scope, (part) => part === remover);
    const chip = parentsOf(remover).find((parent) => contains(parent, element) || textIn(parent).length)!;
    if (contains(chip, element) || !isShown(chip) || chip.clientWidth > 0.8 * around.clientWidth) continue;
    const [text, second] = textIn(chip);
    if (!second && !chips.has(chip)) chips.set(chip, { text: text!, remover });
  }
  return [...chips.values()];
});

/**
 * The lines that a widget shows as its value. `strict` leaves out what looks like a placeholder, by its words or its
 * faded colour, and is for when nothing says which value to expect.
 */
export function shownIn(element: Element, scope: Scope, strict = false): string[] {
  const chips = chipsOf(element, scope);
  if (chips.length) return chips.map((chip) => chip.text);
  const { value } = element as HTMLInputElement;
  if (matches(element, "input,textarea") && value) return [value];
  if (matches(element, "[data-placeholder]")) return [];
  const about = referenced(element, "aria-describedby", "aria-labelledby").filter((one) => !contains(element, one));
  const skip = (part: Element) =>
    about.includes(part) ||
    matches(part, "label,[role=alert],[data-placeholder]") ||
    // A wrapper may have the role, and the button in it the value.
    (is(part, "button") && (part.parentElement !== element || isRemover(part))) ||
    (strict && !!ownText(part) && isFaded(part) && !matches(element, ":disabled"));
  const own = is(element, "input") ? [] : linesOf(element, scope, skip);
  const lines = own.length ? own : linesOf(frameOf(element), scope, skip);
  const label = attribute(element, "aria-label");
  return lines.filter((line) => !strict || (line !== label && !PROMPT.test(line)));
}

const PROMPT = /^(please )?(select|choose|pick)( (an?|one|your|date)\b.*)?$|(\.\.\.|…)$/i;

function isFaded(element: Element): boolean {
  const [red = 0, green = 0, blue = 0, alpha = 1] =
    getComputedStyle(element)
      .color.match(/[\d.]+/g)
      ?.map(Number) ?? [];
  return alpha < 0.5 || (Math.min(red, green, blue) > 125 && Math.max(red, green, blue) < 200);
}

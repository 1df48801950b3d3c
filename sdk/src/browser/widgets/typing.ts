// Gets a text or a number into an input, through whatever mask or formatting it has.

import type { Check, Job } from "../control.js";
import { type TextControl, fire, type } from "../events.js";
import { leave } from "../person.js";
import { Refusal } from "../refusal.js";
import { closest, is, matches } from "../tree.js";
import { FRAMES, sleep, until } from "../wait.js";
import { accepts, limitsOf } from "./format.js";
import { isAmbiguous, isNumber, shows } from "./spelling.js";

/** Masks are for short values, and a long one would take long key by key. */
const MOST_KEYS = 64;

/** Whether an input takes any text, so that its format is the page's business and not the browser's. */
export const isFreeText = (element: Element): element is HTMLInputElement =>
  matches(element, "input") && /^(text|search|tel)$/.test((element as HTMLInputElement).type);

/** Types a text and leaves the field. */
export async function commit(element: TextControl, text: string, byKey?: boolean): Promise<void> {
  // A field for numbers may take a frame to parse the text, and another to format it.
  const formats =
    byKey ||
    matches(element, "[inputmode=decimal],[inputmode=numeric],[role=spinbutton]") ||
    /^-?\d+[.,]\d+$/.test(text);
  await type(element, text, byKey);
  if (formats) await sleep(FRAMES);
  fire(element, "change");
  await leave();
  if (formats) await sleep(FRAMES);
}

/** Tries each spelling at once, and then key by key, until the field shows what `holds` wants. */
export async function trySpellings(
  element: TextControl,
  spellings: string[],
  holds: Check<TextControl>,
  job: Job,
): Promise<boolean> {
  for (const byKey of [false, true]) {
    for (const text of new Set(spellings)) {
      if (!accepts(element, text) || (byKey && (text.length > MOST_KEYS || element.selectionStart === null))) continue;
      job.proceed();
      await commit(element, text, byKey);
      if (!element.isConnected || (await until(() => holds(element), 50))) return true;
    }
  }
  return false;
}

/** `alsoHolds` is another outcome that ends the attempts. */
export async function enterText(
  element: TextControl,
  value: string,
  job: Job,
  alsoHolds?: Check<TextControl>,
): Promise<Check<TextControl>> {
  const isNumeric = isFreeText(element) && isNumber(value);
  const hasComma =
    [element.placeholder, element.value].some((text) => /\d,\d\d?\D*$/.test(text)) || followsCommaLanguage(element);
  let separators = !isNumeric ? ["."] : hasComma ? [",", "."] : [".", ","];
  const spell = (number: string) => separators.map((separator) => number.replace(".", separator));
  if (!spell(value).some((text) => accepts(element, text))) {
    throw new Refusal(`the value does not fit ${JSON.stringify(limitsOf(element))}`);
  }
  let decimal: string | undefined;
  if (isNumeric && isAmbiguous(value)) {
    // A number with one decimal shows which separator the field has.
    const probe = value.replace(/\d+$/, "5");
    await trySpellings(element, spell(probe), (now) => shows(now.value, probe), job);
    separators = [(decimal = /([.,])50*\D*$/.exec(element.value)?.[1] ?? ".")];
  }
  const holds: Check<TextControl> = (now) =>
    (isFreeText(now) || is(now, "textarea") ? shows(now.value, value, decimal) : isSameNatively(now, value)) ||
    !!alsoHolds?.(now);
  const took = await trySpellings(element, spell(value), holds, job);
  // A field for money may shift each digit in from the right.
  if (!took && isNumeric && /[.,]\d\d\D*$/.test(element.value)) {
    await trySpellings(element, spell((+value).toFixed(2)), holds, job);
  }
  return holds;
}

/** Whether a field for decimals, or one that shows "1.200", is in a language that has a decimal comma. */
function followsCommaLanguage(element: TextControl): boolean {
  const language = /^[a-z]{2}\b/.exec(closest(element, "[lang]")?.getAttribute("lang") ?? "")?.[0];
  const isForNumbers = element.inputMode === "decimal" || /^\D*\d{1,3}(\.\d{3})+\D*$/.test(element.value);
  return isForNumbers && !!language && (0.5).toLocaleString(language).includes(",");
}

/** The browser writes some values in a form of its own, such as a time without its zero seconds. */
function isSameNatively(element: TextControl, value: string): boolean {
  const copy = element.cloneNode() as TextControl;
  copy.value = value;
  const isNumeric = value && element.value && /number|range/.test(element.type);
  if (isNumeric) return +element.value === +value;
  // An address may lose its capitals, and a password may not.
  return element.type === "password"
    ? element.value === value
    : copy.value.toLowerCase() === element.value.toLowerCase();
}

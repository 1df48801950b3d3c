// Whether what a field shows is the value that was asked for, allowing for the field's own formatting.

import { collapse } from "../text.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

export const isNumber = (value: string): boolean => NUMBER.test(value);

/** "1.234" is a fraction in some fields and over a thousand in others. */
export const isAmbiguous = (value: string): boolean => /^-?\d{1,3}\.\d{3}$/.test(value);

/** Whether a formatted number, such as "1.234,50 €", is this one. `decimal` is the field's separator, if that is known. */
function showsNumber(shown: string, wanted: number, decimal?: string): boolean {
  const [, prefix = "", body = ""] = /^(\D*?)([.,]?\d(?:[\d.,'’\s]*\d)?)\D*$/.exec(shown) ?? [];
  const sign = /[-−(]/.test(prefix) ? -1 : 1;
  const read = (separator: string) => {
    const [whole = "", fraction = "", extra] = body.split(separator);
    const isGrouped = !/[.,]/.test(whole) || /^\d{1,3}([.,]\d{2,3})*[.,]\d{3}$/.test(whole);
    return (
      extra === undefined && isGrouped && /^\d*$/.test(fraction) && sign * +`${whole.replace(/\D/g, "")}.${fraction}`
    );
  };
  return !!body && !/\d ?[kKM]$/.test(shown) && [...(decimal ?? ".,")].some((separator) => read(separator) === wanted);
}

const lettersOf = (text: string): string => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

export function shows(shown: string, wanted: string, decimal?: string): boolean {
  if (isNumber(wanted)) {
    if (showsNumber(shown, +wanted, decimal)) return true;
    // Digits may also be a phone number or a code, unless the field has made a fraction or a negative of them.
    if (/[.-]/.test(wanted) || /^\D*[\d.,\s]*[.,]\d\d?\D*$|^-/.test(shown)) return false;
  }
  if (!wanted) return /^[\s()_/.:+%\p{Sc}-]*$/u.test(shown); // An empty mask may show its outline.
  // A mask may add a country's code, and any punctuation. It may drop only brackets, and spaces and dashes by digits.
  const bare = wanted.startsWith("+") ? shown : shown.replace(/^\+\d{1,3}\b/, "");
  if (![shown, bare].some((text) => lettersOf(text) === lettersOf(wanted))) return false;
  const kept = collapse(wanted).replace(/[()]|[ /-]+(?=[\d(])|(?<=[\d)])[ -]+|^\+(?=\d)/g, "");
  const text = collapse(shown).toLowerCase();
  let at = 0;
  return [...kept.toLowerCase()].every(
    (character) => (at = text.indexOf(character, at) + character.length) >= character.length,
  );
}

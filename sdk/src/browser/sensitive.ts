// Which values must stay in the page. A wrong guess only withholds a value, so the rules lean that way.

import { attribute, is, matches, within } from "./tree.js";

const AUTOCOMPLETE = /(^|\s)(cc-|current-password|new-password|one-time-code)/i;
const PASSWORD_WORDS = /pass ?(word|wd|code|phrase)|\b(pass|pwd?|pin|t?otp|(one time|security|verification) code)\b/;
/** A pass that is a ticket or a mark. */
const OTHER_PASS =
  /\b(boarding|season|day|week\w*|month\w*|annual|ski|lift|bus|rail|travel|transit|parking|visitor|event|festival|museum|press|vip) pass\b|\bpass (type|number|holder|mark|rate|(or )?fail)\b/g;
const CARD_WORDS = /\b(cv[cvn]|csc|(cc|card) ?(num\w*|no|code|exp\w*|verif\w*))\b|(credit|debit) ?card/;

const passwords = new WeakSet<Node>();
let observer: MutationObserver | undefined;

/** Remembers the password inputs of a tree from now on, so that a "show password" button reveals nothing. */
export function watchPasswords(tree: Node): void {
  observer ??= new MutationObserver(notePasswords);
  observer.observe(tree, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });
}

function notePasswords(changes: MutationRecord[]): void {
  for (const { target, oldValue } of changes) if (oldValue?.toLowerCase() === "password") passwords.add(target);
}

export function isSensitive(element: Element, label: string, value: string | boolean): boolean {
  notePasswords(observer?.takeRecords() ?? []);
  // A code that is split over several boxes is as secret as its boxes are.
  const parts = matches(element, "input,select,textarea") ? [element] : [element, ...within(element, "input")];
  for (const part of parts) {
    if (is(part, "input") && part.type === "password") passwords.add(part);
    // A list says "new-password" only to keep the browser's own suggestions away.
    const isList = matches(part, "[role=combobox][autocomplete=new-password]");
    if (passwords.has(part) || (!isList && AUTOCOMPLETE.test(attribute(part, "autocomplete")))) return true;
  }

  // A checkbox that says "Show password", or a radio that says "Credit card", holds no secret.
  if (typeof value === "boolean") return false;
  const namesOf = (part: Element) => ["name", "id", "placeholder", "aria-label"].map((name) => attribute(part, name));
  const names = [label, ...parts.flatMap(namesOf).filter(Boolean)].map((name) => toWords(name).replace(OTHER_PASS, ""));
  return (
    names.some((name) => PASSWORD_WORDS.test(name) || CARD_WORDS.test(name)) ||
    parts.some((part) => /disc|circle|square/.test(getComputedStyle(part).getPropertyValue("-webkit-text-security"))) ||
    hasCardNumber(value)
  );
}

/** "user[cardNumber2]" becomes "user card number ". */
function toWords(name: string): string {
  return name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/[^a-z]+/g, " ");
}

/** Looks for neighbouring groups of digits, 13 to 19 in all, that pass the Luhn check. */
export function hasCardNumber(text: string): boolean {
  for (const run of text.match(/\d+(?:[\s.-]\d+)*/g) ?? []) {
    const groups = run.split(/\D/);
    for (let first = 0; first < groups.length; first++) {
      let digits = "";
      for (const group of groups.slice(first, first + 19)) {
        digits += group;
        if (digits.length > 19) break;
        if (digits.length >= 13 && passesLuhn(digits)) return true;
      }
    }
  }
  return false;
}

function passesLuhn(digits: string): boolean {
  const terms = [...digits].reverse().map((digit, place) => Number(digit) * (place % 2 ? 2 : 1));
  return terms.reduce((sum, term) => sum + (term > 9 ? term - 9 : term), 0) % 10 === 0;
}

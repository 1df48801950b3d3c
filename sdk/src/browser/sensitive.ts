// Which values must stay in the page. A wrong guess only withholds a value, so the rules lean that way.

import { attribute, is, matches, within } from "./tree.js";

const AUTOCOMPLETE = /(^|\s)(cc-|current-password|new-password|one-time-code)/i;
// "Pass" is a password alone or after these words, and otherwise more likely a ticket.
const PASSWORD_WORDS =
  /pass ?(word|wd|code|phrase)|(^|\b(user|admin|login|account|new|old|current|confirm|repeat|your|db|smtp|ftp) )pass( (again|confirm\w*))? ?$|\b(pwd?|pin|t?otp|(one time|security|verification) code)\b/;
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
  for (const part of is(element, "select") ? [element] : [element, ...within(element, "input")]) {
    if (is(part, "input") && part.type === "password") passwords.add(part);
    // A list says "new-password" only to keep the browser's own suggestions away.
    const isList = matches(part, "[role=combobox][autocomplete=new-password]");
    if (passwords.has(part) || (!isList && AUTOCOMPLETE.test(attribute(part, "autocomplete")))) return true;
  }

  // A checkbox that says "Show password", or a radio that says "Credit card", holds no secret.
  if (typeof value === "boolean") return false;
  const names = [label, ...["name", "id", "placeholder"].map((name) => attribute(element, name))].map(toWords);
  return (
    names.some((name) => PASSWORD_WORDS.test(name) || CARD_WORDS.test(name)) ||
    /disc|circle|square/.test(getComputedStyle(element).getPropertyValue("-webkit-text-security")) ||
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

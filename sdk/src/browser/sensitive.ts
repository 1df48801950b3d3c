// Which values must stay in the page. A wrong guess only withholds a value, so the rules lean that way.

import { valueOf } from "./control.js";
import { is } from "./tree.js";

const AUTOCOMPLETE = /(^|\s)(cc-|current-password|new-password|one-time-code)/i;
const PASSWORD_WORDS = /pass ?(word|wd|code|phrase)|\b(pass|pwd?|pin|t?otp|(one time|security|verification) code)\b/;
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

export function isSensitive(element: Element, label: string): boolean {
  notePasswords(observer?.takeRecords() ?? []);
  if (is(element, "input") && element.type === "password") passwords.add(element);
  if (passwords.has(element) || AUTOCOMPLETE.test(element.getAttribute("autocomplete") ?? "")) return true;

  const value = valueOf(element);
  // A checkbox that says "Show password", or a radio that says "Credit card", holds no secret.
  if (typeof value === "boolean") return false;
  const names = [label, ...["name", "id", "placeholder"].map((name) => element.getAttribute(name) ?? "")].map(toWords);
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
function hasCardNumber(text: string): boolean {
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

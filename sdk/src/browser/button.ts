// Which buttons the agent may press unasked. It fails closed: only those that are known to lead on within the page.

import type { Widget } from "./control.js";
import { Refusal } from "./refusal.js";
import { MARK } from "./selector.js";
import { fold } from "./text.js";
import { attribute, closest, is, matches, within } from "./tree.js";

export const BUTTONS = "button,summary,a[href],[role=button],[role=tab],[type=submit],[type=button],[type=reset]";

const COMMITS =
  /\b(submit|send|save|confirm|finish|complete|apply|accept|agree|approve|sign|log|pay|buy|purchase|order|checkout|cart|basket|book|subscribe|publish|post|transfer|funds?|place|(delet|remov|destroy|terminat|deactivat)\w*|clear|reset|discard|erase|cancel|close|revoke)\b/;
const STEP =
  /^(next|continue|previous|prev|(go )?back)( (step|page|question|section)\b.*|:.+)?$|^(next|continue) to .|^(weiter|zuruck|suivant|precedent|retour|siguiente|anterior|avanti|indietro|proximo|voltar|volgende|vorige|次へ|戻る|下一步|上一步)$/;
const REVEAL =
  /^((show|view|see) (more|all|details|advanced)\b.*|more( options| details)?|advanced( options)?|expand)$/;
const ADD = /^(add|new) (?!to\b)\D+$/;
const ADD_ROW = /\b(another|more|row|line)\b/;

const plain = (name: string): string => fold(name).replace(/^[^\p{L}]+|[^\p{L}\p{N}]+$/gu, "");

/** Whether a name says that something is sent, bought or destroyed. */
export const commits = (name: string): boolean => COMMITS.test(plain(name));

/** Whether a button submits or resets its form. */
export const submits = (element: Element): boolean =>
  (is(element, "button") || is(element, "input")) && element.type !== "button" && !!element.form;

/** Whether a name is that of a wizard's button. */
export const isStep = (name: string): boolean => STEP.test(plain(name));

/** Whether a button needs the app's leave, by a mark or through `confirm`. */
export function isGuarded(element: Element, name: string): boolean {
  if (attribute(element, MARK).trim()) return false;
  const words = plain(name);
  const link = closest(element, "a[href]");
  const navigates = link && !attribute(link, "href").startsWith("#");
  if (submits(element) || navigates || closest(element, "[role=alertdialog]")) return true;
  if (matches(element, "summary,[role=tab]")) return false;
  if (commits(name)) return true;
  if (matches(element, "[aria-haspopup=dialog],[aria-expanded]:not([aria-haspopup])")) return false;
  // In a dialog, "Add contact" is what saves it. And where there is nothing to fill, "Continue" confirms something.
  const dialog = closest(element, "dialog,[role=dialog]");
  if (dialog && !within(dialog, "input,select,textarea,[role=combobox],[role=radio],[role=checkbox]").length) {
    return true;
  }
  return !(STEP.test(words) || REVEAL.test(words) || (ADD.test(words) && (!dialog || ADD_ROW.test(words))));
}

/** Its value says whether a tab is selected, or a disclosure open. */
export const button: Widget = {
  kind: "checkbox",
  read: (element) => matches(element, "[aria-selected=true],[aria-expanded=true],[open] > summary"),
  write: () => Promise.reject(new Refusal("it can only be clicked")),
  details: (element, { names }) => ({
    widget: matches(element, "[role=tab]") ? "tab" : "button",
    guarded: isGuarded(element, names.ofItem(element)) || undefined,
  }),
};

// Finds a page's fields and buttons, by roles and states. A widget is found once, and its helpers not at all.

import { BUTTONS, button, isStep } from "./button.js";
import { groupBy } from "./collect.js";
import { type Widget, controls, isCheckable, isCheckedComponent, wrappersOf } from "./control.js";
import { isUnder, topModal } from "./modal.js";
import { type Scope, isUsable } from "./scope.js";
import { MARK } from "./selector.js";
import { hasWords, linesOf } from "./text.js";
import { attribute, closest, contains, descendants, is, matches, parentsOf, referenced, within } from "./tree.js";
import { type View, viewOf } from "./view.js";
import { calendar, monthsIn } from "./widgets/calendar.js";
import { choices, select } from "./widgets/choices.js";
import { code } from "./widgets/code.js";
import { combobox } from "./widgets/combobox.js";
import { readDate } from "./widgets/date.js";
import { editor } from "./widgets/editor.js";
import { file } from "./widgets/file.js";
import { chipsOf, isRemover } from "./widgets/frame.js";
import { radio, toggle } from "./widgets/checkbox.js";
import { segments } from "./widgets/segments.js";
import { slider } from "./widgets/slider.js";
import { hasTags, tags } from "./widgets/tags.js";
import { text, textarea } from "./widgets/text.js";

const CANDIDATES = `input,select,textarea,[contenteditable],[role],[name],[tabindex="0"],[aria-haspopup],[aria-pressed],[${MARK}],${BUTTONS}`;
const NATIVE = "input,select,textarea";
const OPENS_LIST = "[role=combobox],[aria-haspopup=listbox],[aria-autocomplete=list],[aria-autocomplete=both]";

type Found = Map<Element, Widget>;

/** Returns the fields and buttons that are in scope, in document order, and records what each is in `controls`. */
export function find(scope: Scope): Element[] {
  const all = descendants(scope.root);
  const modal = topModal(scope.root === document ? all : undefined);
  const found: Found = new Map();
  const view = viewOf(scope);
  const candidates = all.filter((element) => matches(element, CANDIDATES));
  for (const element of candidates) {
    const [anchor, widget] = classify(element, view) ?? [];
    if (anchor && widget && isUsable(element, scope) && !isUnder(modal, element)) found.set(anchor, widget);
  }
  joinCodes(found);
  dropParts(found, scope);

  const counts = countFields(found);
  for (const [element, widget] of found) controls.set(element, { widget, counts });
  // A tag input has no role. What shows it is a hint, or chips that can be removed.
  const nearRemovers = new Set(all.filter(isRemover).flatMap((one) => parentsOf(one).slice(1, 5)));
  for (const [element, widget] of found) {
    if (widget !== text) continue;
    const mayHaveChips = nearRemovers.size && wrappersOf(element).some((wrapper) => nearRemovers.has(wrapper));
    if (hasTags(element, view.names.given(element)) || (mayHaveChips && chipsOf(element, scope).length))
      controls.get(element)!.widget = tags;
  }
  return all.filter((element) => found.has(element));
}

/** What an element is, or is a part of. */
function classify(element: Element, view: View): [anchor: Element | undefined, Widget | undefined] | undefined {
  if (matches(element, NATIVE) && !matches(element, BUTTONS)) return [element, classifyNative(element, view)];
  const role = attribute(element, "role") || roleOfComponent(element);
  if (matches(element, OPENS_LIST)) return [element, combobox];
  if (role === "checkbox" || role === "switch") return [element, toggle];
  if (role === "slider") return [element, slider];
  if (role === "listbox") return [element, choices];
  if (role === "radio") {
    return [closest(element, "[role=radiogroup]") ?? holderOf(element, "[role=radio]", 2), choices];
  }
  if (role === "spinbutton") {
    const holder = holderOf(element, "[role=spinbutton]", 2);
    const isDate = holder && !within(holder, "label,button").length;
    return isDate ? [groupAround(holder, "[role=spinbutton]"), segments] : [element, slider];
  }
  if (role === "grid" && monthsIn(within(element)).length) {
    const hasArrows = (parent: Element) => within(parent, "button").some((one) => !closest(one, "[role=grid]"));
    return [parentsOf(element).slice(0, 5).find(hasArrows) ?? element, calendar];
  }
  if ((element as HTMLElement).isContentEditable) {
    return element.parentElement?.isContentEditable ? undefined : [element, editor];
  }
  if (matches(element, "[aria-pressed]") && !closest(element, "[role=toolbar]")) {
    const group = holderOf(element, "[aria-pressed]", 2);
    if (group && matches(group, "[role=group]")) return [group, choices];
  }
  if (matches(element, "[aria-haspopup]") && isPicker(element, view)) return [element, combobox];
  if (isHomeMadeSelect(element)) return within(element, "input").length ? undefined : [element, combobox];
  return isButton(element, view) ? [element, button] : undefined;
}

/** A web component may keep its role to itself, and still tell its form whether it is checked. */
function roleOfComponent(element: Element): string {
  if (!isCheckedComponent(element) || within(element, "input,[role]").length) return "";
  return closest(element, "[role=radiogroup]") ? "radio" : "checkbox";
}

function classifyNative(element: Element, scope: Scope): Widget | undefined {
  if (isCheckable(element) && element.type === "radio") return radio;
  if (matches(element, "input[type=file]")) return scope.options.loadFile && file;
  if (matches(element, "[type=range][readonly][aria-valuenow]")) return slider;
  if (matches(element, "[type=hidden],[type=image]") || isHelper(element)) return undefined;
  if (isCheckable(element)) return toggle;
  if (is(element, "select")) return select;
  const opens =
    matches(element, OPENS_LIST) ||
    closest(element, "[role=combobox]") ||
    (matches(element, "[tabindex='-1']") && parentsOf(element).slice(0, 3).some(isHomeMadeSelect)) ||
    (matches(element, "input[readonly]") && getComputedStyle(element).cursor === "pointer");
  return opens ? combobox : is(element, "input") ? text : textarea;
}

/** An input that carries a widget's value for the form. A person can neither see it nor tab to it. */
function isHelper(element: Element): boolean {
  if (attribute(element, "tabindex") !== "-1") return false;
  return [element, parentsOf(element)[0]!].some((one) => {
    const { width, right } = one.getBoundingClientRect();
    const { opacity, clip, display } = getComputedStyle(one);
    return (width < 3 && display !== "contents") || right + scrollX < 0 || opacity === "0" || clip !== "auto";
  });
}

/** With no role, a select is still a thing to focus and click, with an arrow, that has a label element beside it. */
function isHomeMadeSelect(element: Element): boolean {
  return (
    matches(element, "div[tabindex='0']:not([role])") &&
    getComputedStyle(element).cursor === "pointer" &&
    within(element, "svg").length > 0 &&
    [element, ...parentsOf(element).slice(0, 4)].some((one) => one.previousElementSibling?.localName === "label")
  );
}

/** A button that opens something is a field if it has a label as fields have, or speaks of a date. */
function isPicker(element: Element, view: View): boolean {
  const own = linesOf(element, view).join(" ");
  const name = view.names.given(element);
  const isLabelled = name && name !== attribute(element, "aria-label").trim() && name !== own;
  // A menu has commands, unless a label element says that it is a field.
  if (!matches(element, "[aria-haspopup=dialog],[aria-haspopup=grid]"))
    return !!(element as HTMLButtonElement).labels?.length;
  return !!(isLabelled || readDate(own, "mdy") || /\b(date|day|birthday)\b/i.test(own || name));
}

function isButton(element: Element, view: View): boolean {
  if (attribute(element, MARK).trim()) return true;
  if (!matches(element, BUTTONS) || matches(element, "[tabindex='-1']:not([role=tab])")) return false;
  const name = view.names.ofItem(element);
  return matches(element, "a:not([role])") ? isStep(name) : hasWords(name);
}

/** The nearest of the elements around one that holds at least so many of its like. */
function holderOf(element: Element, selector: string, least: number, depth = 3): Element | undefined {
  return parentsOf(element)
    .slice(0, depth)
    .find((parent) => within(parent, selector).length >= least);
}

/** The ARIA group that has only a holder's parts, since that has the label, or else the holder. */
function groupAround(holder: Element, selector: string): Element {
  const group = [holder, ...parentsOf(holder).slice(0, 2)].find((parent) => matches(parent, "[role=group]"));
  return group && within(group, selector).length === within(holder, selector).length ? group : holder;
}

/** Makes one field of a code that is split over boxes. */
function joinCodes(found: Found): void {
  const isBox = (element: Element) =>
    found.get(element) === text &&
    (matches(element, "[maxlength='1'],[size='1'],[autocomplete=one-time-code]") ||
      /\b(pin|otp|code\b|digit|character)/i.test(attribute(element, "aria-label")) ||
      (!matches(element, "[id],[name],[aria-label],[aria-labelledby],[maxlength]") && element.clientWidth < 50));
  const holders = groupBy([...found.keys()].filter(isBox), (box) => holderOf(box, "input:not([type=hidden])", 4, 5));
  for (const holder of holders.keys()) {
    const boxes = holder ? within(holder).filter((one) => found.has(one) && found.get(one) !== button) : [];
    if (boxes.length < 4 || boxes.some((box) => found.get(box) !== text || box.clientWidth > 80)) continue;
    for (const box of boxes) found.delete(box);
    found.set(holder!, code);
  }
}

/** Of elements that make up one widget, keeps the one that a person works with. */
function dropParts(found: Found, scope: Scope): void {
  const entries = [...found];
  const attached = new Set(entries.flatMap(([one, widget]) => (widget === combobox ? attachedTo(one) : [])));
  for (const [element, widget] of entries) {
    const parents = parentsOf(element);
    if ([element, ...parents].some((one) => attached.has(one))) found.delete(element);
    const outer = parents.find((parent) => found.has(parent) && found.get(parent) !== button);
    if (!outer || !found.has(element) || attribute(element, MARK)) continue;
    // A wrapper with a role gives way to the native control in it. Anything else inside a widget is its part.
    const wraps = matches(element, NATIVE) && matches(outer, "[role=combobox],[role=checkbox],[role=switch]");
    // So does a list of chips to its input, and a group to its radios.
    const holds = found.get(outer) === choices && (widget === radio || widget === text || widget === combobox);
    found.delete(wraps || holds ? outer : element);
  }

  // A button with only an icon, beside an input, opens that input's list or calendar.
  const isOpener = (element: Element) =>
    matches(element, `[aria-haspopup]:not(${NATIVE},[role=combobox],[${MARK}])`) && !linesOf(element, scope).length;
  const openers = [...found.keys()].filter(isOpener);
  const counts = countFields(new Map([...found].filter(([element]) => !openers.includes(element))));
  for (const opener of openers) {
    const shared = parentsOf(opener)
      .slice(0, 3)
      .find((parent) => counts.get(parent));
    const hasLabel = (opener as HTMLButtonElement).labels?.length;
    if (shared && counts.get(shared)! < 3 && !hasLabel && !matches(shared, "form,body")) found.delete(opener);
  }
}

/** A combobox's list, and its chips if they describe it. */
const attachedTo = (element: Element): Element[] =>
  referenced(element, "aria-controls", "aria-owns", "aria-describedby").filter((part) => !contains(part, element));

function countFields(found: Found): WeakMap<Node, number> {
  const counts = new WeakMap<Node, number>();
  for (const [element, widget] of found) {
    if (widget === button) continue;
    for (const node of [element, ...parentsOf(element)]) counts.set(node, (counts.get(node) ?? 0) + 1);
  }
  return counts;
}

// A field that opens a list or a calendar. One write opens it, filters, picks, closes it and checks what it shows.

import { cached } from "../collect.js";
import { type Check, type Job, type Widget, isTypable } from "../control.js";
import { click, type } from "../events.js";
import { labels } from "../label.js";
import { leave } from "../person.js";
import { Refusal } from "../refusal.js";
import { type Scope, isExcluded } from "../scope.js";
import { fold, parseList } from "../text.js";
import { closest, focusedIn, matches, within } from "../tree.js";
import { FRAMES, sleep, until } from "../wait.js";
import { MULTIPLE } from "./choices.js";
import { parseIso } from "./date.js";
import { enterDate, pickedDate } from "./datefield.js";
import { chipsOf, shownIn, surroundingsOf } from "./frame.js";
import { match, miss } from "./match.js";
import { OPTIONS, clickOption, isOffered, isSelected, namesOf, scrollFor } from "./option.js";
import { LOAD_TIME, Popup, listsOf } from "./popup.js";
import { addTag, madeChips, removeAll } from "./tags.js";

const MULTISELECT = "[aria-multiselectable=true]";

/** Fields whose open list has said that it takes several options. */
const knownMultiple = new WeakSet<Element>();

const isMultiple = cached((element: Element, scope: Scope): boolean => {
  return (
    knownMultiple.has(element) ||
    listsOf(element).some((list) => matches(list, MULTISELECT)) ||
    chipsOf(element, scope).length > 0 ||
    (matches(element, "input") && shownIn(element, scope).length > 1)
  );
});

/** The options that a closed field shows as chosen. */
function chosenIn(element: Element, scope: Scope, strict?: boolean): string[] {
  const lines = shownIn(element, scope, strict);
  if (lines.length !== 1 || chipsOf(element, scope).length || !isMultiple(element, scope)) return lines;
  // Several options on one line: a summary, for which the list may have the truth, or a list with commas.
  const selected = listsOf(element).flatMap((list) => within(list, OPTIONS).filter(isSelected));
  if (selected.length && /\d/.test(lines[0]!)) {
    return selected.filter((option) => !isExcluded(option, scope)).map((option) => labels(scope).ofItem(option));
  }
  return isTypable(element) && !element.value ? lines : lines[0]!.split(", ");
}

const isAmong = (names: string[], lines: string[]): boolean =>
  [...lines, lines.join(" ")].some((line) => line && names.map(fold).includes(fold(line)));

export const combobox: Widget = {
  kind: "select",
  read(element, scope) {
    const chosen = chosenIn(element, scope, true);
    return isMultiple(element, scope) ? JSON.stringify(chosen) : chosen.join(" ");
  },
  details: (element, view) => ({
    widget: matches(element, "[aria-haspopup=dialog]:not([role=combobox])") ? "picker" : "combobox",
    readOnly: undefined, // It says that of a field that cannot be typed into.
    ...(isMultiple(element, view) && MULTIPLE),
  }),
  save: (element, scope) => JSON.stringify(chosenIn(element, scope, true)),
  restore(element, state, job) {
    const old = parseList(state)!;
    const date = pickedDate(element, old.join(" "));
    if (date) return this.write(element, date, job);
    const list = !isMultiple(element, job) ? old.slice(0, 1) : isTypable(element) ? old : old.join(", ").split(", ");
    return this.write(element, JSON.stringify(list.filter(Boolean)), job);
  },
  async write(element, value, job) {
    const date = parseIso(value);
    const holdsDate = date && (await enterDate(element, date, job, matches(element, "[aria-haspopup=dialog]")));
    if (holdsDate) return holdsDate;

    const list = parseList(value) ?? (value ? undefined : []);
    const chosen = () => chosenIn(element, job, true);
    const before = chosen().join();
    async function pickAll(): Promise<string[][]> {
      const all = [];
      for (const wanted of list ?? [value]) all.push(await pick(element, wanted, !!list, job));
      return all;
    }
    // Nothing is removed before the new options have been found, since it might not be possible to put it back.
    let picked = await pickAll();
    const isExtra = (old: string) => !picked.some((names) => isAmong(names, [old]));
    if (list && (list.length !== 1 || isMultiple(element, job))) {
      const extraChip = () => chipsOf(element, job).find((chip) => isExtra(chip.text));
      for (let left = chosen().length; left-- && extraChip(); await sleep(FRAMES)) await click(extraChip()!.remover);
      if (await until(() => !chosen().some(isExtra), 300)) await leave();
      else {
        await removeAll(element, chosen, job, () => deselectAll(element, job));
        picked = await pickAll();
      }
    }

    const holds: Check = (now) => {
      const lines = chosenIn(now, job, !picked.length);
      const exact = !list || (picked.length && !isMultiple(now, job)) || lines.length === picked.length;
      return exact && picked.every((names) => isAmong(names, lines));
    };
    if ((await until(() => holds(element), 300)) || chosen().join() === before) return holds;

    // It shows something else, such as a code or "2 selected". Only its list can say whether that means the same.
    const [shown, selected] = [chosen().join(), await inList(element, job, selectedNames)];
    const exact = selected.length === picked.length || (!list && isMultiple(element, job));
    if (!shown || !exact || !picked.every((names) => selected.includes(names[0]!))) return holds;
    return (now) => chosenIn(now, job, true).join() === shown;
  },
};

/** Opens a field's list for the time of `work`. */
async function inList<T>(element: Element, job: Job, work: (popup: Popup, job: Job) => T | Promise<T>): Promise<T> {
  const popup = new Popup(element, job);
  try {
    await popup.open(() => popup.options().length);
    if (popup.options().some((option) => closest(option, MULTISELECT))) knownMultiple.add(element);
    return await work(popup, job);
  } finally {
    await popup.close();
  }
}

function selectedNames(popup: Popup, job: Job): string[] {
  return popup
    .options()
    .filter(isSelected)
    .map((option) => namesOf(option, job, labels(job))[0]!);
}

function deselectAll(element: Element, job: Job): Promise<void> {
  return inList(element, job, async (popup) => {
    const selected = () => popup.options().filter(isSelected);
    for (let left = selected().length; left-- && selected()[0];) await clickOption(selected()[0]!);
  });
}

/** Chooses one option, and returns its names. */
async function pick(element: Element, wanted: string, asList: boolean, job: Job): Promise<string[]> {
  const typed = isTypable(element) ? element.value : "";
  // Text in the input may be left from a search, so only the list can say that it is chosen.
  const isShownAlready = isAmong([wanted], chosenIn(element, job));
  if (isShownAlready && !typed) return [wanted];

  return inList(element, job, async (popup) => {
    const seen = new Set<string>();
    const offered = () => popup.options().filter((option) => isOffered(option, job));
    const look = (name = wanted) => {
      const names = labels(job);
      return match(offered(), name, (option) => {
        const all = namesOf(option, job, names);
        seen.add(all[0]!);
        return all;
      });
    };
    const isSearch = (one: Element): one is HTMLInputElement => isTypable(one) && one.inputMode !== "none";
    const near = within(surroundingsOf(element));
    const filter = [element, ...popup.appeared(), ...near.filter((one) => one === focusedIn())].find(isSearch);
    async function search(text: string, wait: number, name = wanted): Promise<Element | undefined> {
      if (filter) await type(filter, text);
      const isBusy = () => [element, ...popup.lists()].some((one) => closest(one, "[aria-busy=true]"));
      const found = await until(() => look(name), filter ? wait : 0);
      return found ?? (await until(() => (job.proceed(), !isBusy()), 10 * LOAD_TIME), look(name));
    }

    let option = look();
    const listsAll = seen.size > 0;
    option ??=
      (await search(wanted, madeChips.has(element) ? 300 : LOAD_TIME)) ?? (await scrollFor(offered, look, job));
    if (!option && filter && near.includes(filter)) {
      const mayCreate = isMultiple(element, job) || (asList && !offered().length);
      if (mayCreate && (await addTag(element, wanted, job, filter))) return [wanted];
    }
    if (!option && filter) {
      // The filter may go by something other than the text. Emptying an input that has a value could clear that.
      const wider = listsAll && !typed ? "" : wanted.slice(0, listsAll ? 1 : 3);
      option = (await search(wider, listsAll ? 300 : LOAD_TIME / 2)) ?? (await scrollFor(offered, look, job));
    }
    if (!option) {
      const refusal = miss(wanted, seen);
      const old = filter === element && (await search(typed, typed ? 500 : 0, typed));
      // Typing may have dropped the old choice. A second click on one that is still selected could do so too.
      if (old && typed && !isSelected(old)) await clickOption(old);
      if (filter === element && typed && !old) refusal.message += ". The search may have dropped its old choice";
      throw refusal;
    }

    const names = namesOf(option, job, labels(job));
    // Some lists call the option under the cursor selected, so the field must agree, or show only a count.
    const lines = chosenIn(element, job);
    const mayBeChosen = isAmong(names, lines) || lines.some((line) => /^\+? ?\d|\d+ more/.test(line));
    if (isSelected(option) && (isShownAlready || (closest(option, MULTISELECT) && mayBeChosen))) return names;
    const state = () => [filter?.value, isSelected(option), ...shownIn(element, job)].join();
    const [text, before] = [filter?.value, state()];
    await clickOption(option);
    const hasReacted = () => !popup.expanded || !option.isConnected || state() !== before;
    if (!(await until(hasReacted, 400))) {
      // Some lists ignore a click that comes very soon after they have opened.
      await click(option);
      if (!(await until(hasReacted, 400)) && text) throw new Refusal("its list did not take the choice");
    }
    return names;
  });
}

// Fields whose options are all in the page: selects, list boxes, and groups of buttons.

import { type Widget, isCheckedComponent } from "../control.js";
import { fire, focus } from "../events.js";
import { labels } from "../label.js";
import { leave } from "../person.js";
import { type Scope, isExcluded } from "../scope.js";
import { collapse, parseList } from "../text.js";
import { matches, within } from "../tree.js";
import { match, miss } from "./match.js";
import { clickOption, isOffered, isSelected, namesOf, scrollFor } from "./option.js";

export const MULTIPLE = { multiple: true, format: "a JSON array of options" } as const;

const textOf = (option: Element): string =>
  collapse((option as HTMLOptionElement).label) || (option as HTMLOptionElement).value;

const canChoose = (option: Element, scope: Scope): boolean =>
  !option.closest("option[disabled],optgroup[disabled],[hidden]") && !option.closest(scope.excluded);

const positions = (element: HTMLSelectElement): string => [...element.selectedOptions].map(({ index }) => index).join();

async function setSelected(element: HTMLSelectElement, change: () => void): Promise<string> {
  focus(element);
  change();
  // Read before the events, whose handlers may put the old value back.
  const state = select.read(element, {} as Scope) as string;
  fire(element, "input");
  fire(element, "change");
  await leave();
  return state;
}

export const select: Widget<HTMLSelectElement> = {
  kind: "select",
  read: ({ multiple, selectedOptions, value }) =>
    multiple ? JSON.stringify([...selectedOptions].map((option) => option.value)) : value,
  details: (element) => (element.multiple ? MULTIPLE : {}),
  options: (element, view) => [element.options, (option) => (canChoose(option, view) ? textOf(option) : undefined)],
  async write(element, value, job) {
    const options = [...element.options].filter((option) => canChoose(option, job));
    const list = element.multiple ? parseList(value) : undefined;
    const chosen = (list ?? [value]).map((wanted) => {
      // Texts go before values, since texts are what the snapshot lists.
      const option =
        match(options, wanted, (one) => [one.label, one.value]) ?? (!wanted && options.find((one) => !one.value));
      if (option) return option;
      throw miss(wanted, options.map(textOf));
    });
    const state = await setSelected(element, () => {
      if (list) for (const option of options) option.selected = false;
      for (const option of chosen) option.selected = true;
    });
    return (now) => select.read(now, job) === state;
  },
  // By position, since a placeholder is often an option that cannot be chosen.
  save: positions,
  restore: (element, state) =>
    setSelected(element, () => {
      element.selectedIndex = -1;
      for (const option of element.options) if (state.split(",").includes(`${option.index}`)) option.selected = true;
    }),
};

const itemsOf = (element: Element): Element[] =>
  within(element).filter((one) => matches(one, "[role=option],[role=radio],[aria-pressed]") || isCheckedComponent(one));

const isMultiple = (element: Element): boolean =>
  matches(element, "[aria-multiselectable=true]") || itemsOf(element).filter(isSelected).length > 1;

function selectedIn(element: Element, scope: Scope): string[] {
  const names = labels(scope);
  const selected = itemsOf(element).filter((item) => isSelected(item) && !isExcluded(item, scope));
  return selected.map((item) => namesOf(item, scope, names)[0]!);
}

export const choices: Widget = {
  kind: "select",
  read(element, scope) {
    const selected = selectedIn(element, scope);
    return isMultiple(element) ? JSON.stringify(selected) : (selected[0] ?? "");
  },
  details: (element) => ({
    widget: matches(element, "[role=listbox]") ? "listbox" : "radiogroup",
    ...(isMultiple(element) && MULTIPLE),
  }),
  options: (element, view) => [
    itemsOf(element).filter((item) => isOffered(item, view)),
    (item) => namesOf(item, view, view.names)[0]!,
  ],
  save: (element, scope) => JSON.stringify(selectedIn(element, scope)),
  async write(element, value, job) {
    const list = parseList(value) ?? (value ? undefined : []);
    const offered = () => itemsOf(element).filter((item) => isOffered(item, job));
    const names = (item: Element) => namesOf(item, job, labels(job));
    // Without a modifier, some lists replace the choice.
    const adding = matches(element, "[aria-multiselectable=true]");
    const toggle = (item: Element) => clickOption(item, { ctrlKey: adding, metaKey: adding });
    const chosen: string[] = [];
    for (const wanted of list ?? [value]) {
      const look = () => match(offered(), wanted, names);
      const item = look() ?? (await scrollFor(offered, look, job));
      if (!item)
        throw miss(
          wanted,
          offered().map((one) => names(one)[0]!),
        );
      chosen.push(names(item)[0]!);
      focus(item);
      if (!isSelected(item)) await toggle(item);
    }
    for (const item of list ? offered() : []) {
      if (isSelected(item) && !chosen.includes(names(item)[0]!)) await toggle(item);
    }
    await leave();
    return (now) => {
      const selected = selectedIn(now, job);
      return (
        chosen.every((name) => selected.includes(name)) && (!list || selected.every((one) => chosen.includes(one)))
      );
    };
  },
};

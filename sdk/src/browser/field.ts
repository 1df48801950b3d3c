import { type Options, isDisabled, isReadOnly, widgetOf } from "./control.js";
import { type Entry, labelOf } from "./listing.js";
import { type Scope, isExcluded } from "./scope.js";
import { isSensitive } from "./sensitive.js";
import { fold } from "./text.js";
import { attribute, is, matches } from "./tree.js";
import type { Field } from "./types.js";
import { viewOf } from "./view.js";
import { code } from "./widgets/code.js";

/** A list of options is cut at the first of these. All of a snapshot's lists share the second, down to the third each. */
const [MOST_OPTIONS, ALL_OPTIONS, LEAST_OPTIONS] = [60, 3000, 5];

/** Describes fields and buttons. With a query, only those that have it in a name or an option, and those options. */
export function describe(elements: Iterable<[Element, Entry]>, scope: Scope, query = ""): Field[] {
  const view = viewOf(scope);
  const all = [...elements];
  const lists = all.filter(([element]) => "options" in widgetOf(element)).length;
  const limit = Math.max(LEAST_OPTIONS, Math.min(MOST_OPTIONS, Math.floor(ALL_OPTIONS / lists)));
  const wanted = fold(query);
  const isHit = (text = "") => fold(text).includes(wanted);

  return all.flatMap(([element, { id, selector }]) => {
    const widget = widgetOf(element);
    const label = labelOf(element, view.names);
    const [name, group] = [attribute(element, "name"), view.names.ofGroup(element)];
    const choices = widget.options?.(element, view);
    const hits = wanted ? firstNames(choices, limit, isHit) : undefined;
    if (wanted && !hits?.length && ![label, name, group].some(isHit)) return [];
    const options = hits?.length ? hits : firstNames(choices, limit);
    const count = choices?.[0].length ?? 0;

    const value = widget.read(element, scope);
    const sensitive =
      isSensitive(element, widget === code ? `${label} ${group}` : label, value) ||
      (is(element, "select") && [...element.selectedOptions].some((option) => isExcluded(option, scope)));
    const blank = typeof value === "string" && "";
    return withoutUndefined<Field>(
      {
        fieldId: id,
        selector,
        kind: widget.kind,
        label,
        required: matches(element, "[required],[aria-required=true]"),
        currentValue: sensitive ? blank : value,
        name: name || undefined,
        placeholder: attribute(element, "placeholder") || attribute(element, "aria-placeholder") || undefined,
        group: group || undefined,
        options,
        optionCount: hits?.length || (options?.length === limit && count > limit) ? count : undefined,
        disabled: isDisabled(element) || undefined,
        readOnly: isReadOnly(element) || undefined,
        sensitive: sensitive || undefined,
        filled: (sensitive && typeof value === "string" && !!value) || undefined,
      },
      widget.details?.(element, view),
    );
  });
}

function firstNames(options: Options | undefined, limit: number, keep?: (name: string) => boolean) {
  if (!options) return undefined;
  const [items, nameOf] = options;
  const names: string[] = [];
  for (let at = 0; at < items.length && names.length < limit; at++) {
    const name = nameOf(items[at]!);
    if (name !== undefined && (!keep || keep(name))) names.push(name);
  }
  return names;
}

/** Copies an object without its undefined keys. Those that `more` has come from there. */
export function withoutUndefined<T extends object>(object: T, more?: Partial<T>): T {
  const copy = {} as T;
  Object.assign(object, more);
  for (const key in object) if (object[key] !== undefined) copy[key] = object[key];
  return copy;
}

import { isCheckable, isDisabled, isReadOnly, kindOf, optionsOf, valueOf } from "./control.js";
import { limitsOf } from "./format.js";
import { collapse, labels } from "./label.js";
import type { Entry } from "./listing.js";
import { radioGroups } from "./radio.js";
import { type Scope, isExcluded } from "./scope.js";
import { isSensitive } from "./sensitive.js";
import { is, matches } from "./tree.js";
import type { Field } from "./types.js";

/** Describes those of the elements that are fields. */
export function describe(elements: Iterable<[Element, Entry]>, scope: Scope): Field[] {
  const names = labels(scope);
  const groupOf = radioGroups(scope);

  function detailsOf(element: Element): Partial<Field> {
    if (is(element, "select")) {
      const options = optionsOf(element, scope).map((option) => collapse(option.label) || option.value);
      return { options, ...(element.multiple && { multiple: true, format: "a JSON array of options" }) };
    }
    if (isCheckable(element)) {
      if (element.type === "checkbox") return {};
      return { value: element.value, options: element.name ? groupOf(element).map((radio) => radio.value) : undefined };
    }
    if (is(element, "input")) {
      return { inputType: element.type === "text" ? undefined : element.type, ...limitsOf(element) };
    }
    return is(element, "textarea") ? limitsOf(element) : {};
  }

  return [...elements].flatMap(([element, { id, selector }]) => {
    const kind = kindOf(element);
    if (!kind) return [];
    const label = names.of(element);
    const value = valueOf(element);
    const sensitive =
      isSensitive(element, label) ||
      (is(element, "select") && [...element.selectedOptions].some((option) => isExcluded(option, scope)));
    const blank = typeof value === "string" && "";
    return withoutUndefined<Field>({
      fieldId: id,
      selector,
      kind,
      label,
      required: matches(element, "[required],[aria-required=true]"),
      currentValue: sensitive ? blank : value,
      name: element.getAttribute("name") || undefined,
      placeholder: element.getAttribute("placeholder") || element.getAttribute("aria-placeholder") || undefined,
      group: names.ofGroup(element) || undefined,
      ...detailsOf(element),
      disabled: isDisabled(element) || undefined,
      readOnly: isReadOnly(element) || undefined,
      sensitive: sensitive || undefined,
      filled: (sensitive && typeof value === "string" && !!value) || undefined,
    });
  });
}

function withoutUndefined<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}

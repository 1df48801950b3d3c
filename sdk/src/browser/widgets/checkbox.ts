// Checkboxes and switches, native or not, and native radios.

import { groupBy, memoize } from "../collect.js";
import { type Widget, isChecked, isDisabled, isReadOnly } from "../control.js";
import { click, fire } from "../events.js";
import { labels } from "../label.js";
import { leave } from "../person.js";
import { Refusal } from "../refusal.js";
import { type Scope, isUsable } from "../scope.js";
import { type Tree, matches, treeOf } from "../tree.js";
import { match, miss } from "./match.js";

export const toggle: Widget = {
  kind: "checkbox",
  read: isChecked,
  details: (element) => ({ widget: matches(element, "[role=switch]") ? "switch" : undefined }),
  async write(element, value) {
    if (!/^(true|false)$/i.test(value)) throw new Refusal('a checkbox takes "true" or "false"');
    const holds = (now: Element) => isChecked(now) === /true/i.test(value);
    // React listens to a checkbox's clicks, and not to its change events.
    if (!holds(element)) await click(element, {}, true);
    await leave();
    return holds;
  },
};

/** Each radio is a field. `chooseRadio` finds the one that a value means, which is then written as a checkbox is. */
export const radio: Widget<HTMLInputElement> = {
  ...toggle,
  kind: "radio",
  details: ({ value }) => ({ value }),
  options: (element, view) =>
    element.name ? [view.radiosWith(element), (other) => (other as HTMLInputElement).value] : undefined,
  save: (element, scope) => `${radioGroups(scope)(element).findIndex(isChecked)}`,
  async restore(element, state, job) {
    const group = radioGroups(job)(element);
    const old = group[+state];
    if (old) return toggle.write(old, "true", job);
    // No click empties a group, so a framework, which leaves keys on the elements that it watches, cannot be told.
    for (const other of group.filter((one) => isChecked(one) && !Reflect.ownKeys(one).length)) {
      other.checked = false;
      fire(other, "change");
    }
    return undefined;
  },
};

export function chooseRadio(named: HTMLInputElement, wanted: string, scope: Scope): HTMLInputElement {
  const names = labels(scope);
  const group = radioGroups(scope)(named);
  // The named radio goes first, since radios with no value all have the value "on".
  const ordered = group.includes(named) ? [named, ...group] : group;
  const chosen = match(ordered, wanted, (other) => [other.value, names.of(other)]);
  if (chosen) return chosen;
  throw miss(
    wanted,
    group.map((other) => names.given(other) || other.value),
  );
}

/** Returns a function that gives the radios a user could choose in a radio's group. It is valid until the page changes. */
export function radioGroups(scope: Scope): (radio: HTMLInputElement) => HTMLInputElement[] {
  const byName = memoize((tree: Tree) =>
    groupBy(tree.querySelectorAll<HTMLInputElement>("input[type=radio]"), (radio) => radio.name),
  );
  const byForm = memoize((sameName: HTMLInputElement[]) =>
    groupBy(
      sameName.filter((radio) => isUsable(radio, scope) && !isDisabled(radio) && !isReadOnly(radio)),
      (radio) => radio.form,
    ),
  );
  return (radio) => {
    // A framework may keep radios with no name exclusive.
    const group = !radio.name && radio.closest("[role=radiogroup]");
    const sameName = radio.name ? byName(treeOf(radio)).get(radio.name) : group && [...group.querySelectorAll("input")];
    return byForm(sameName || [radio]).get(radio.form) ?? [];
  };
}

import { groupBy, memoize } from "./collect.js";
import { isDisabled, isReadOnly } from "./control.js";
import { type Scope, inScope } from "./scope.js";
import { type Tree, treeOf } from "./tree.js";

/** Returns a function that gives the radios a user could choose in a radio's group. It is valid until the page changes. */
export function radioGroups(scope: Scope): (radio: HTMLInputElement) => HTMLInputElement[] {
  const byName = memoize((tree: Tree) =>
    groupBy(tree.querySelectorAll<HTMLInputElement>("input[type=radio]"), (radio) => radio.name),
  );
  const byForm = memoize((sameName: HTMLInputElement[]) =>
    groupBy(
      sameName.filter((radio) => inScope(radio, scope) && !isDisabled(radio) && !isReadOnly(radio)),
      (radio) => radio.form,
    ),
  );
  return (radio) => {
    const sameName = radio.name && byName(treeOf(radio)).get(radio.name);
    return byForm(sameName || [radio]).get(radio.form) ?? [];
  };
}

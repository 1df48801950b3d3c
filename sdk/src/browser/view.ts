import { type Labels, labels } from "./label.js";
import type { Scope } from "./scope.js";
import { radioGroups } from "./widgets/checkbox.js";

/** What reading many fields at once shares. It is valid until the page changes. */
export interface View extends Scope {
  names: Labels;
  radiosWith: (radio: HTMLInputElement) => HTMLInputElement[];
}

export const viewOf = (scope: Scope): View => ({ ...scope, names: labels(scope), radiosWith: radioGroups(scope) });

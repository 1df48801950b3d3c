import { whileUnchanged } from "./collect.js";
import { describe } from "./field.js";
import { list } from "./listing.js";
import { remember } from "./locator.js";
import { scopeOf } from "./scope.js";
import type { Field, PageOptions, Root } from "./types.js";

/** Lists the fields that the user can see and the buttons that lead on, in document order, for `execute` to act on. */
export function snapshot(options: PageOptions | Root = {}): Field[] {
  if ("nodeType" in options) options = { root: options };
  const scope = scopeOf(options);
  const { query } = options;
  const fields = whileUnchanged(() => {
    const listing = list(scope);
    remember(listing);
    return describe(listing.elements, scope, query);
  });
  return fields.filter((field) => !field.guarded || scope.options.confirm);
}

import { describe } from "./field.js";
import { list } from "./listing.js";
import { remember } from "./locator.js";
import { scopeOf } from "./scope.js";
import type { Field, PageOptions, Root } from "./types.js";

/** Lists the fields that the user can see, in document order, and lets `execute` act on them. */
export function snapshot(options: PageOptions | Root = {}): Field[] {
  const scope = scopeOf("nodeType" in options ? { root: options } : options);
  const listing = list(scope);
  remember(listing);
  return describe(listing.elements, scope);
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function memoize<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const values = new Map<Key, Value>();
  return (key) => {
    if (!values.has(key)) values.set(key, compute(key));
    return values.get(key) as Value;
  };
}

let caches: Map<unknown, Map<unknown, unknown>> | undefined;

/** Runs work that does not change the page, during which each `cached` function answers once for an element. */
export function whileUnchanged<T>(work: () => T): T {
  caches = new Map();
  try {
    return work();
  } finally {
    caches = undefined;
  }
}

/** For a function of the page whose result depends only on its first argument during one `whileUnchanged`. */
export function cached<Args extends [Element, ...unknown[]], Value>(
  compute: (...args: Args) => Value,
  key: unknown = compute,
): (...args: Args) => Value {
  return (...args) => {
    if (!caches) return compute(...args);
    const values = caches.get(key) ?? new Map<unknown, unknown>();
    if (!values.has(args[0])) caches.set(key, values.set(args[0], compute(...args)));
    return values.get(args[0]) as Value;
  };
}

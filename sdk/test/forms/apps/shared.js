// Each app sets `window.cases`, and its Submit button puts the data that the app holds in `window.sent`.

export const countries = ["France", "Germany", "Spain"];
export const options = countries.map((label) => ({ value: label.slice(0, 2).toLowerCase(), label }));
export const many = Array.from({ length: 2000 }, (_, i) => ({ value: i, label: `Item ${i}` }));

/** A search on a slow server. */
export function searchCities(text) {
  const found = ["Lima", "Lisbon", "Lyon"].filter((city) => text && city.toLowerCase().includes(text.toLowerCase()));
  return new Promise((resolve) =>
    setTimeout(
      resolve,
      400,
      found.map((label) => ({ value: label.toUpperCase(), label })),
    ),
  );
}

/** The same data in plain JSON. A date becomes the day that it is in the page's time zone. */
function plain(value) {
  if (value?.toDate && value.format) return plain(value.toDate());
  if (value instanceof Date) return value.toLocaleDateString("sv");
  if (value?.calendar || value?.hour !== undefined) return value.toString();
  if (Array.isArray(value)) return value.map(plain);
  return value?.label ? value.value : (value ?? null);
}

export function send(data) {
  window.sent = Object.fromEntries(Object.entries(data).map(([name, value]) => [name, plain(value)]));
}

/**
 * A case is [control, label, value, want, bad]. The app holds the field under its label in lower case. `want` is what
 * it must then hold, by default the value. `bad` is a value that the field cannot take.
 */
export function expect(...cases) {
  window.cases = cases.map(([control, label, value, want = value, bad]) => ({ control, label, value, want, bad }));
}

// What a text field takes. The snapshot says so beforehand, and a warning says it again.

import type { TextControl } from "../events.js";
import { is } from "../tree.js";
import type { Field } from "../types.js";

type Limits = Pick<Field, "format" | "min" | "max" | "step" | "pattern" | "minLength" | "maxLength">;

const FORMATS: Record<string, string | undefined> = {
  date: "YYYY-MM-DD",
  time: "HH:MM, 24-hour",
  "datetime-local": "YYYY-MM-DDTHH:MM",
  month: "YYYY-MM",
  week: "YYYY-Www",
  number: "a number such as 1234.5",
  range: "a number",
  color: "#rrggbb",
  email: "name@example.com",
  url: "https://example.com",
};

const TEXT_TYPES: Record<string, RegExp | undefined> = { month: /^\d{4}-\d\d$/, week: /^\d{4}-W\d\d$/ };

export function limitsOf(control: TextControl): Limits {
  const attribute = (name: string, fallback?: string) =>
    control.getAttribute(name) || (control.type === "range" ? fallback : undefined);
  return {
    format: FORMATS[control.getAttribute("type") ?? ""],
    min: attribute("min", "0"),
    max: attribute("max", "100"),
    step: attribute("step", "1"),
    pattern: attribute("pattern"),
    minLength: control.minLength > 0 ? control.minLength : undefined,
    maxLength: control.maxLength < 0 ? undefined : control.maxLength,
  };
}

/** Tries a value on a copy, since an input that is given a bad one loses what it had. */
export function accepts(control: TextControl, value: string): boolean {
  if (control.maxLength >= 0 && value.length > control.maxLength) return false;
  if (value && value.length < control.minLength) return false;
  if (!is(control, "input")) return true;
  // Firefox has no inputs of these types, and shows plain text.
  const pattern = TEXT_TYPES[control.getAttribute("type")!];
  if (value && pattern && !pattern.test(value)) return false;
  const copy = control.cloneNode() as HTMLInputElement;
  copy.value = value;
  if (copy.type === "color") return copy.value === value.toLowerCase();
  if (copy.type === "range") return !!value.trim() && copy.valueAsNumber === Number(value);
  const { typeMismatch, patternMismatch, rangeUnderflow, rangeOverflow, stepMismatch } = copy.validity;
  // Many pages take decimals in a number input without setting a step, so only a stated step counts. A widget
  // states one for its arrows, and has rules of its own.
  const hasStep = !!copy.step && copy.role !== "spinbutton";
  const invalid = typeMismatch || patternMismatch || rangeUnderflow || rangeOverflow || (stepMismatch && hasStep);
  return !value || (!!copy.value && !invalid);
}

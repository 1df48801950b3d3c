// Inputs and textareas. What an input really is may show only once it is used.

import { type Check, type Widget, isReadOnly } from "../control.js";
import { type TextControl } from "../events.js";
import { labels } from "../label.js";
import { Refusal } from "../refusal.js";
import { isSensitive } from "../sensitive.js";
import { parseList } from "../text.js";
import { matches } from "../tree.js";
import { parseIso, readDate } from "./date.js";
import { enterDate, pickedDate } from "./datefield.js";
import { accepts, limitsOf } from "./format.js";
import { shows } from "./spelling.js";
import { isChip, madeChips, mayHaveTags, removeAll, tags } from "./tags.js";
import { commit, enterText, isFreeText, trySpellings } from "./typing.js";

export const textarea: Widget<TextControl> = {
  kind: "textarea",
  read: ({ value }) => value,
  details: limitsOf,
  write: (element, value, job) => enterText(element, value, job),
  // As it stood, since a number or a date in the field's own form would be misread as the agent's.
  async restore(element, state, job) {
    if (!state && isFreeText(element) && readDate(element.value, "mdy")) {
      return removeAll(element, () => [element.value].filter(Boolean), job); // A date picker may have a button for it.
    }
    if (isReadOnly(element)) {
      const date = parseIso(pickedDate(element, state) ?? "");
      return date && enterDate(element, date, job, false);
    }
    // The old value need not have been valid.
    return (await trySpellings(element, [state], (now) => now.value === state, job)) || commit(element, state);
  },
};

export const text: Widget<HTMLInputElement> = {
  ...textarea,
  kind: "text",
  details: (element) => ({
    inputType: element.type === "text" ? undefined : element.type,
    ...limitsOf(element),
    ...(matches(element, "[role=spinbutton]:not([type=number])") && { format: "a number such as 1234.5" }),
  }),
  async write(element, given, job) {
    const value = given.replace(/[\r\n]+/g, " ");
    const date = isFreeText(element) && parseIso(value);
    const holdsDate = date && (await enterDate(element, date, job, true));
    if (holdsDate) return holdsDate;
    if (isReadOnly(element)) throw new Refusal("it is read-only");

    if (element.value && accepts(element, value) && isSensitive(element, labels(job).of(element), element.value)) {
      // With the secret gone first, the outcome cannot tell the agent whether it had guessed it.
      await commit(element, "");
      if (!shows(element.value, "")) return () => false;
    }
    if (!isFreeText(element)) return enterText(element, value, job);
    if (parseList(value)?.length && mayHaveTags(element, labels(job).of(element)))
      return tags.write(element, value, job);

    // An empty tag input looks like any other, and may make its chip on blur.
    const wasBeside = value && !element.value && isChip(element, value, job);
    const madeChip: Check<TextControl> = (now) =>
      !!value && !wasBeside && isChip(now, value, job) && !!madeChips.add(now);
    return enterText(element, value, job, madeChip);
  },
};

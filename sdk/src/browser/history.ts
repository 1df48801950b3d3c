// What the agent has changed, for the person to see and to take back.

import { Batch, type Change, inTurn, restore, stateOf } from "./batch.js";
import { Locator } from "./locator.js";
import { Refusal } from "./refusal.js";
import { type Scope } from "./scope.js";
import { parentsOf } from "./tree.js";
import type { Report } from "./types.js";
import { frameOf } from "./widgets/frame.js";

/** How many batches are kept. */
const DEPTH = 50;

/** The batches that have changed something and are not undone, oldest first. */
const batches = new Map<Report | undefined, { changes: Change[]; scope: Scope; marks: Animation[] }>();

const latest = (): Report | undefined => [...batches.keys()].at(-1);

export function record(report: Report, changes: Change[], scope: Scope): void {
  const real = changes.filter(({ before, after }) => before !== after);
  if (real.length) batches.set(report, { changes: real, scope, marks: [] });
  if (batches.size > DEPTH) batches.delete(batches.keys().next().value);
}

/**
 * Outlines the fields that a batch changed, by default the last, and returns a function that takes the outlines away.
 * A field loses its own when the person edits it. The page's styles and markup are not touched.
 */
export function highlight(report = latest(), color = "#e69500"): () => void {
  const batch = batches.get(report);
  const isSeen = (one: Element) => one.clientWidth > 4 && getComputedStyle(one).opacity !== "0";
  const marks = (batch?.changes ?? []).map(({ element }) => {
    const frame = frameOf(element);
    const style = { outline: `2px solid ${color}`, outlineOffset: "2px" };
    const mark = ([frame, ...parentsOf(frame)].find(isSeen) ?? frame).animate([style, style], { fill: "forwards" });
    element.addEventListener("input", () => mark.cancel(), { once: true });
    return mark;
  });
  batch?.marks.push(...marks);
  return () => marks.forEach((mark) => mark.cancel());
}

/**
 * Puts back what a batch changed, by default the last that is not undone, and reports as `execute` does. It skips a
 * field that has changed since. A button's click cannot be undone.
 */
export function undo(report?: Report): Promise<Report> {
  return inTurn(async () => {
    const done = batches.get((report ??= latest()));
    if (!done) return { applied: 0, skipped: 0, warnings: [] };
    batches.delete(report);
    for (const mark of done.marks) mark.cancel();
    const scope = { ...done.scope, options: { loadFile: done.scope.options.loadFile } };
    const locator = new Locator(scope, new Map());
    const batch = new Batch(scope, locator);
    for (const [index, { entry, before, after }] of [...done.changes.entries()].reverse()) {
      const name = `Change ${index + 1} (${entry.id})`;
      await batch.attempt(name, async () => {
        const element = locator.elementOf(entry);
        if (!element) throw new Refusal("it is no longer in the page");
        if (stateOf(element, scope) !== after) throw new Refusal("it has been changed since");
        await batch.write(name, { element, entry, trusted: true }, before, async (job) => {
          await restore(element, before, job);
          return (now) => stateOf(now, scope) === before;
        });
      });
    }
    return batch.finish();
  });
}

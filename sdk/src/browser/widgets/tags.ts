// Inputs that turn what is typed into chips.

import { type Job, type Widget, isTypable, wrappersOf } from "../control.js";
import { click, fire, focus, point, pressKey, type } from "../events.js";
import { labels } from "../label.js";
import { leave } from "../person.js";
import { Refusal } from "../refusal.js";
import type { Scope } from "../scope.js";
import { fold, linesOf, parseList } from "../text.js";
import { attribute, contains, isShown, within } from "../tree.js";
import { until } from "../wait.js";
import { MULTIPLE } from "./choices.js";
import { chipsOf, frameOf, isRemover, nameOf, shownIn, surroundingsOf } from "./frame.js";
import { enterText } from "./typing.js";

const HINT = /^(tags|keywords)\b|\b(add|new|enter) (a )?tags?\b|enter to add/i;

/** Inputs that have been seen to make a chip. */
export const madeChips = new WeakSet<Element>();

export const hasTags = (element: Element, label: string): boolean =>
  madeChips.has(element) || HINT.test(attribute(element, "placeholder")) || HINT.test(label);

/** Whether Enter may be tried in an input that shows no chips yet. In others it might send something. */
export function mayHaveTags(element: Element, label: string): boolean {
  const isForText = /messag|comment|repl|chat|note|search|\bask\b|prompt/i.test(
    label + attribute(element, "placeholder"),
  );
  return !isForText && (frameOf(element) !== element || /[^s]s\W*$/i.test(label));
}

/** Whether a text stands beside an input, and no longer in it. */
export function isChip(element: Element, text: string, scope: Scope): boolean {
  const isIt = (line: string) => fold(line) === fold(text);
  return !(element as HTMLInputElement).value && linesOf(surroundingsOf(element), scope, isRemover).some(isIt);
}

/** `input` is where the field is typed into, if that is another element. */
export async function addTag(
  element: Element,
  text: string,
  job: Job,
  input = element as HTMLInputElement,
): Promise<boolean> {
  await type(input, text);
  await pressKey(input, "Enter");
  return (await until(() => !input.value && isChip(element, text, job), 300)) && !!madeChips.add(element);
}

/** Empties a widget by the first way that works: its text, its buttons, Backspace, or `lastResort`. */
export async function removeAll(
  element: Element,
  chosen: () => string[],
  job: Job,
  lastResort?: () => Promise<void>,
): Promise<void> {
  async function clickRemover(): Promise<void> {
    // A button to clear it may be rendered only under the pointer, and then needs no name.
    const icons = () => within(frameOf(element), "path").filter(isShown);
    const idle = icons();
    for (const wrapper of [element, ...wrappersOf(element)])
      fire(wrapper, "mouseenter", MouseEvent, { bubbles: false });
    point(element, "over");
    focus(element);
    const isClear = (one: Element) =>
      isRemover(one) && (contains(frameOf(element), one) ? /clear|close/i : /^clear(?! (all|form))/i).test(nameOf(one));
    const find = () =>
      chipsOf(element, job)[0]?.remover ??
      within(surroundingsOf(element)).find(isClear) ??
      icons().find((icon) => !idle.includes(icon));
    const remover = await until(find, 30);
    if (remover) await click(remover);
  }
  const backspace = () => (focus(element), pressKey(element, "Backspace"));
  const emptyText = async () => isTypable(element) && element.value && (await type(element, ""), leave());
  // The first Backspace may only select a chip.
  const ways = [clickRemover, emptyText, backspace, backspace, lastResort];
  while (chosen().length) {
    const before = chosen().length;
    for (const way of ways) {
      job.proceed();
      await way?.();
      if (await until(() => chosen().length < before, 80)) break;
    }
    if (chosen().length >= before) break;
  }
  await leave();
}

const tagsIn = (element: Element, scope: Scope): string[] => shownIn(element, scope, true);

export const tags: Widget<HTMLInputElement> = {
  kind: "text",
  read: (element, scope) => element.value || JSON.stringify(tagsIn(element, scope)),
  save: (element, scope) =>
    element.value || (tagsIn(element, scope).length ? JSON.stringify(tagsIn(element, scope)) : ""),
  details: () => ({ widget: "tags", ...MULTIPLE, format: "a JSON array of texts" }),
  async write(element, value, job) {
    const list = parseList(value) ?? (value ? undefined : []);
    const wanted = list ?? [value];
    const isWanted = (tag: string) => wanted.some((one) => fold(one) === fold(tag));
    if (list && !tagsIn(element, job).every(isWanted)) {
      // Chips outside its frame may be something else's, until it has made one itself.
      const areOwn = () =>
        madeChips.has(element) || chipsOf(element, job).every((chip) => contains(frameOf(element), chip.remover));
      const added = list.find((tag) => !isChip(element, tag, job));
      if (!areOwn() && added) await addTag(element, added, job);
      if (!areOwn()) throw new Refusal("what stands beside it is for the user to remove");
      await removeAll(element, () => tagsIn(element, job), job);
    }
    for (const tag of wanted) {
      job.proceed();
      if (isChip(element, tag, job) || (await addTag(element, tag, job))) continue;
      await leave();
      if (isChip(element, tag, job) && madeChips.add(element)) continue;
      // It has never made a chip, so it is a plain input after all.
      if (!madeChips.has(element) && !chipsOf(element, job).length && tag === wanted[0] && element.value) {
        return enterText(element, hasTags(element, labels(job).given(element)) ? wanted.join(", ") : value, job);
      }
      await type(element, "");
      throw new Refusal(`it did not take ${JSON.stringify(tag)}`);
    }
    await leave();
    return (now) => wanted.every((tag) => isChip(now, tag, job)) && (!list || tagsIn(now, job).every(isWanted));
  },
};

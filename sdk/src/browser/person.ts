// The person at the keyboard, who comes first. An action borrows the focus, and gives it back.

import { blur, focus, pressKey } from "./events.js";
import { closest, contains, focusedIn, matches } from "./tree.js";
import { nextTask, until } from "./wait.js";

/** An action waits for a pause this long in the person's typing, but no longer than the second figure. */
const [PAUSE, PATIENCE] = [700, 3000];

const typedIn = new WeakSet<EventTarget>();
const lastUsed = new WeakMap<EventTarget, number>();
let lastKey = -Infinity;
/** While an action has the focus: its field, where the person wants the focus, and whether that is the field itself. */
let loan: { field: Element; home: Element | null; takenOver?: boolean } | undefined;

function note(event: Event): void {
  if (!event.isTrusted) return;
  const { type } = event;
  let path = event.composedPath();
  const target = path[0] as Element;
  if (type === "focusout") {
    // Neither an action nor a look at another window ends the person's typing.
    if (!loan && document.hasFocus()) typedIn.delete(target);
    return;
  }
  if (type !== "pointerdown") lastKey = performance.now();
  if (type === "beforeinput") typedIn.add(target);
  if (loan && type === "keydown" && loan.home && target !== loan.home) {
    // The key's text goes to what has the focus after this event.
    event.stopImmediatePropagation();
    giveBack();
    path = [];
  } else if (loan && type !== "beforeinput") {
    const label = closest(target, "label") as HTMLLabelElement | undefined;
    loan.home = closest(target, "input,textarea,select,button,[contenteditable],[tabindex]") ?? label?.control ?? null;
    loan.takenOver ||= !!loan.home && contains(loan.field, loan.home);
  }
  for (const node of path) lastUsed.set(node, performance.now());
}

/** Whether the person has clicked or typed in the field that is being written. It is then theirs. */
export const isTakenOver = (): boolean => !!loan?.takenOver;

export function watchPerson(page: Document): void {
  for (const type of ["keydown", "beforeinput", "pointerdown", "focusout"])
    page.defaultView?.addEventListener(type, note, true);
}

// From the start, since the person may be typing before the first snapshot.
if (typeof document !== "undefined") watchPerson(document);

export function isTypingIn(field: Element): boolean {
  const focused = focusedIn();
  return !!focused && typedIn.has(focused) && contains(field, focused);
}

/** Whether the person has clicked or typed in an element since a time on the page's clock. */
export const usedSince = (element: Element, time: number): boolean => (lastUsed.get(element) ?? -Infinity) > time;

export async function awaitPause(stopped: () => unknown): Promise<void> {
  await until(() => performance.now() - lastKey > PAUSE || stopped(), PATIENCE);
}

function release(): void {
  const focused = focusedIn();
  if (focused && focused !== loan?.home && !matches(focused, "body")) blur(focused);
}

function giveBack(): void {
  release();
  if (loan?.home) focus(loan.home);
}

/** Takes the focus out of the field that is being filled, and lets the page react. */
export async function leave(): Promise<void> {
  release();
  await nextTask();
}

/** Runs `work` on a field, and then puts the focus back where the person had it. */
export async function borrowFocus<T>(field: Element, work: () => Promise<T>): Promise<T> {
  const focused = focusedIn();
  loan = { field, home: focused && !contains(field, focused) && !matches(focused, "body") ? focused : null };
  try {
    return await work();
  } finally {
    // Typing may have opened a list, and not every list closes on blur.
    const isClosed = () => isTakenOver() || !matches(field, "[aria-expanded=true]");
    if (!(await until(isClosed, 100))) await pressKey(field, "Escape").then(() => until(isClosed, 400));
    giveBack();
    loan = undefined;
  }
}

// The person at the keyboard, who comes first. An action borrows the focus, and gives it back.

import { blur, focus, pressKey } from "./events.js";
import { contains, focusedIn, matches } from "./tree.js";
import { nextTask, until } from "./wait.js";

/** An action waits for a pause this long in the person's typing, but no longer than the second figure. */
const [PAUSE, PATIENCE] = [700, 3000];

const typedIn = new WeakSet<EventTarget>();
const lastUsed = new WeakMap<EventTarget, number>();
let lastKey = -Infinity;
/** While an action has the focus: where it came from. */
let loan: { home: HTMLElement | null } | undefined;

function note(event: Event): void {
  if (!event.isTrusted) return;
  const now = performance.now();
  let path = event.composedPath();
  if (event.type !== "pointerdown") lastKey = now;
  if (event.type === "beforeinput") typedIn.add(path[0]!);
  if (loan && event.type === "pointerdown") loan.home = null;
  if (loan && event.type === "keydown" && path[0] !== loan.home) {
    // The key's text goes to what has the focus after this event.
    event.stopImmediatePropagation();
    giveBack();
    path = [];
  }
  for (const node of path) lastUsed.set(node, now);
}

export function watchPerson(page: Document): void {
  for (const type of ["keydown", "beforeinput", "pointerdown"]) page.defaultView?.addEventListener(type, note, true);
}

// From the start, since the person may be typing before the first snapshot.
if (typeof document !== "undefined") watchPerson(document);

export function isTypingIn(field: Element): boolean {
  const focused = focusedIn();
  return !!focused && typedIn.has(focused) && contains(field, focused);
}

/** Whether the person has clicked or typed in an element since a time on the page's clock. */
export const usedSince = (element: Element, time: number): boolean => (lastUsed.get(element) ?? 0) > time;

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
  const [focused, start] = [focusedIn(), performance.now()];
  loan = { home: focused && !contains(field, focused) && !matches(focused, "body") ? focused : null };
  try {
    return await work();
  } finally {
    // Typing may have opened a list, and not every list closes on blur.
    const isClosed = () => !matches(field, "[aria-expanded=true]");
    if (!(await until(isClosed, 100))) await pressKey(field, "Escape").then(() => until(isClosed, 400));
    if (loan.home || !usedSince(document.documentElement, start)) giveBack();
    loan = undefined;
  }
}

// The events that a person's pointer and keyboard cause, in the order in which a browser sends them.

import { ancestry, focusedIn } from "./tree.js";
import { nextTask } from "./wait.js";

export type TextControl = HTMLInputElement | HTMLTextAreaElement;

type EventClass = new (type: string, init: object) => Event;

/** Returns false if the page has cancelled the event. */
export function fire(target: Element, type: string, Kind: EventClass = Event, init?: object): boolean {
  const view = target.ownerDocument.defaultView;
  const defaults = { bubbles: true, cancelable: true, composed: true, view };
  return target.dispatchEvent(new Kind(type, { ...defaults, ...init }));
}

/** Sends a pointer event and the mouse event that follows it, at an element's centre. */
export function point(element: Element, phase: "over" | "move" | "down" | "up", init?: object): boolean {
  const { x, y, width, height } = element.getBoundingClientRect();
  const buttons = phase === "down" ? 1 : 0;
  const mouse = { clientX: x + width / 2, clientY: y + height / 2, buttons, detail: 1, ...init };
  const pointer = { pointerId: 1, pointerType: "mouse", isPrimary: true, ...mouse };
  // There is no such pointer to capture: the attempt would throw, or take the person's own.
  const path = phase === "down" ? (ancestry(element) as Partial<Element>[]) : [];
  for (const node of path) node.setPointerCapture = () => undefined;
  const allowed = fire(element, `pointer${phase}`, PointerEvent, pointer);
  for (const node of path) delete node.setPointerCapture;
  // Cancelling pointerdown leaves out the mouse's event.
  return allowed && fire(element, `mouse${phase}`, MouseEvent, mouse);
}

export async function click(element: Element, init?: object, takesFocus = false): Promise<void> {
  point(element, "over");
  point(element, "move", { movementX: 1 });
  await nextTask();
  if (point(element, "down", init) && takesFocus) focus(element);
  await nextTask();
  point(element, "up", init);
  fire(element, "click", PointerEvent, { pointerType: "mouse", detail: 1, ...init });
  await nextTask();
}

const KEY_CODES: Record<string, number | undefined> = {
  Backspace: 8,
  Enter: 13,
  Escape: 27,
  PageUp: 33,
  PageDown: 34,
  ArrowLeft: 37,
  ArrowUp: 38,
  ArrowRight: 39,
  ArrowDown: 40,
  ",": 188,
  "-": 189,
  ".": 190,
  Unidentified: 229,
};

/** Presses a key. `effect` is what the browser would then do, unless the page cancels it. */
export async function pressKey(element: Element, key: string, effect?: () => void): Promise<void> {
  const send = (type: string, keyCode = KEY_CODES[key] ?? key.toUpperCase().charCodeAt(0), charCode = 0) =>
    fire(element, type, KeyboardEvent, { key, code: key, keyCode, which: keyCode, charCode });
  const character = key === "Enter" ? 13 : key.length === 1 && key.charCodeAt(0);
  const allowed = send("keydown") && (!character || send("keypress", character, character));
  if (allowed || key === "Unidentified") effect?.();
  send("keyup");
  await nextTask();
}

/** A window that does not have the focus sends no focus events, so they are sent here. */
function moveFocus(element: Element, method: "focus" | "blur", bubbling: string): void {
  let sent = false;
  const note = () => (sent = true);
  element.addEventListener(method, note);
  (element as HTMLElement)[method]({ preventScroll: true });
  element.removeEventListener(method, note);
  if (sent || document.hasFocus()) return;
  fire(element, method, FocusEvent, { bubbles: false });
  fire(element, bubbling, FocusEvent);
}

export function focus(element: Element): void {
  if (focusedIn() !== element) moveFocus(element, "focus", "focusin");
}

export const blur = (element: Element): void => moveFocus(element, "blur", "focusout");

/** Announces an edit, and carries it out unless the page does so itself. */
export function edit(element: Element, data: string, effect: (init: object) => void, inputType?: string): void {
  const init = { inputType: inputType ?? (data ? "insertText" : "deleteContentBackward"), data: data || null };
  if (fire(element, "beforeinput", InputEvent, init)) effect(init);
}

function replaceSelection(control: TextControl, text: string): void {
  edit(control, text, (init) => {
    // Some types of input, such as email, have no selection.
    const [start, end] = [control.selectionStart, control.selectionEnd ?? Infinity];
    const value = control.value.slice(0, start ?? 0) + text + control.value.slice(end);
    // React puts a setter of its own on the element, and ignores an event whose value went through it.
    Reflect.set(Object.getPrototypeOf(control) as object, "value", value, control);
    if (start !== null) control.setSelectionRange(start + text.length, start + text.length);
    fire(control, "input", InputEvent, init);
  });
}

/** Replaces a control's text: all at once, as an on-screen keyboard does, or key by key. It keeps the focus. */
export async function type(control: TextControl, text: string, byKey = false): Promise<void> {
  focus(control);
  await nextTask();
  if (control.selectionStart !== null) control.setSelectionRange(0, control.value.length);
  if (text && !byKey) return pressKey(control, "Unidentified", () => replaceSelection(control, text));
  if (control.value) await pressKey(control, "Backspace", () => replaceSelection(control, ""));
  for (const key of text) await pressKey(control, key, () => replaceSelection(control, key));
}

/** Gives an element's window an editing command, which goes to whatever has the focus. */
export function command(element: Element, name: string, text?: string): void {
  if (focusedIn() === element) element.ownerDocument.execCommand(name, false, text);
}

export function selectContents(element: Element): void {
  element.ownerDocument.getSelection()?.selectAllChildren(element);
}

// Rich-text editors. Most keep a model of their own, which follows `beforeinput` and the clipboard, and not the DOM.

import type { Widget } from "../control.js";
import { command, edit, focus, pressKey, selectContents } from "../events.js";
import { leave } from "../person.js";
import { Refusal } from "../refusal.js";
import { collapse } from "../text.js";
import { focusedIn } from "../tree.js";
import { sleep, until } from "../wait.js";

/** An editor learns of a new selection by an event that it may throttle. This waits that out, in milliseconds. */
const SELECTION_TIME = 120;

function read(element: HTMLElement): string {
  const text = element.innerText.replace(/[\u200b\ufeff]/g, "");
  const placeholder = element.querySelector<HTMLElement>("[contenteditable=false]")?.innerText;
  if (!text.trim() || text.trim() === placeholder?.trim()) return "";
  // innerText puts a blank line after a paragraph, and an editor keeps a last line break to hold the caret.
  return (element.querySelector("p") ? text.replace(/\n\n\n?/g, "\n") : text).replace(/\n$/, "");
}

/** Editors differ on blank lines, and some curl quotes. */
const linesIn = (text: string): string =>
  text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').split("\n").map(collapse).filter(Boolean).join("\n");

async function empty(element: HTMLElement): Promise<void> {
  focus(element);
  // The commands would go to whatever has the focus instead.
  if (focusedIn() !== element) throw new Refusal("it cannot take the focus");
  await sleep(20); // An editor puts its own selection back when it gets the focus.
  selectContents(element);
  await sleep(SELECTION_TIME);
  if (!read(element)) return;
  await pressKey(element, "Backspace", () => edit(element, "", () => command(element, "delete")));
  await sleep(20);
}

/** Returns whether the editor took it. */
function paste(element: HTMLElement, text: string): boolean {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const event = new ClipboardEvent("paste", { bubbles: true, cancelable: true, composed: true });
  // Firefox ignores data that is given to the constructor.
  return !element.dispatchEvent(Object.defineProperty(event, "clipboardData", { value: clipboardData }));
}

export const editor: Widget<HTMLElement> = {
  kind: "textarea",
  read,
  async write(element, value, job) {
    const holds = (now: HTMLElement) => linesIn(read(now)) === linesIn(value);
    await empty(element);
    const pasted = value && paste(element, value);
    if (value && !(pasted && (await until(() => holds(element), 200)))) {
      if (pasted) await empty(element);
      // No Enter is pressed, which in some editors sends the text.
      for (const [index, line] of value.split(/\r?\n/).entries()) {
        job.proceed();
        if (index) edit(element, "", () => command(element, "insertParagraph"), "insertParagraph");
        if (index) await sleep(0);
        if (line) edit(element, line, () => command(element, "insertText", line));
        await sleep(0);
      }
    }
    await leave();
    return holds;
  },
};

// A code that is split over boxes of one character each.

import type { Widget } from "../control.js";
import { type } from "../events.js";
import { leave } from "../person.js";
import { Refusal } from "../refusal.js";
import { isShown, within } from "../tree.js";

const boxesOf = (element: Element) =>
  within(element, "input:not([aria-hidden=true])").filter(isShown) as HTMLInputElement[];

const read = (element: Element): string => boxesOf(element).reduce((code, box) => code + box.value, "");

export const code: Widget = {
  kind: "text",
  read,
  details: (element) => ({ widget: "code", maxLength: boxesOf(element).length }),
  async write(element, value) {
    const characters = [...value.replace(/[\s-]/g, "")];
    const { length } = boxesOf(element);
    if (characters.length > length) throw new Refusal(`it takes ${length} characters`);
    // From the end, since a box may shift the others when it is emptied.
    for (const box of boxesOf(element).reverse()) if (box.value) await type(box, "", true);
    for (const [index, character] of characters.entries()) await type(boxesOf(element)[index]!, character, true);
    await leave();
    return (now) => read(now).toLowerCase() === characters.join("").toLowerCase();
  },
};

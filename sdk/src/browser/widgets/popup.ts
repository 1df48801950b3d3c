import { commits, submits } from "../button.js";
import { type Job, isTypable } from "../control.js";
import { click, focus, pressKey } from "../events.js";
import { isTakenOver, leave } from "../person.js";
import { inScope, isExcluded } from "../scope.js";
import { hasWords, ownText } from "../text.js";
import { attribute, closest, contains, descendants, focusedIn, isShown, matches } from "../tree.js";
import { parentsOf, referenced, within } from "../tree.js";
import { FRAMES, nextTask, sleep, until } from "../wait.js";
import { frameOf, isRemover, nameOf, surroundingsOf } from "./frame.js";
import { OPTIONS } from "./option.js";

/** How long the network may take to fill a list, in milliseconds. */
export const LOAD_TIME = 3000;

const hasSize = (element: Element): boolean => isShown(element) && (element as HTMLElement).offsetWidth > 1;

/** What a field opens, wherever in the page that is rendered. It is known by having appeared. */
export class Popup {
  readonly #field: Element;
  readonly #job: Job;
  readonly #before: Set<Element>;
  /** Some of what it has shown. It is open while any of that is. */
  #contents: Element[] = [];
  readonly #scrolls: [Element, top: number][];

  constructor(field: Element, job: Job) {
    this.#field = field;
    this.#job = job;
    // A popup may hide while its field is out of view.
    this.#scrolls = parentsOf(field).map((parent) => [parent, parent.scrollTop]);
    field.scrollIntoView({ block: "nearest", behavior: "instant" });
    this.#before = new Set(descendants(field.ownerDocument).filter(isShown));
  }

  /** The elements that have appeared. */
  appeared(): Element[] {
    this.#job.proceed();
    return descendants(this.#field.ownerDocument).filter((element) => !this.#before.has(element) && isShown(element));
  }

  /** The lists that the field says it controls. */
  lists(): Element[] {
    return listsOf(this.#field);
  }

  /** Its options: those with a role, or else rows of text that can be clicked and are no buttons. */
  options(): Element[] {
    const appeared = this.appeared();
    const isOption = (element: Element) => matches(element, OPTIONS) && hasSize(element);
    let options = this.lists().flatMap((list) => within(list).filter(isOption));
    if (!options.length) options = appeared.filter(isOption);
    if (!options.length) {
      const frame = frameOf(this.#field);
      const isRow = (element: Element) =>
        ownText(element) &&
        !commits(ownText(element)) &&
        hasSize(element) &&
        (getComputedStyle(element).cursor === "pointer" || closest(element, "li")) &&
        !closest(element, "button,a[href],[role=button],[role=menuitem]") &&
        !contains(frame, element);
      const rows = new Set(appeared.filter(isRow));
      options = [...rows].filter((row) => !parentsOf(row).some((parent) => rows.has(parent)));
    }
    return this.note(options.filter((option) => !isExcluded(option, this.#job)));
  }

  /** Records elements as its contents. */
  note(contents: Element[]): Element[] {
    if (contents.length) this.#contents = contents;
    return contents;
  }

  get expanded(): boolean {
    const state = attribute(ownerOf(this.#field), "aria-expanded");
    return state ? state === "true" : this.#isShown();
  }

  #isShown = (): boolean => this.#contents.some(hasSize);

  /** Tries each way that a person has to open it, until `isOpen`. One that opens only on typing stays closed. */
  async open(isOpen: () => unknown, thorough = !isTypable(this.#field)): Promise<void> {
    const field = this.#field;
    // A scroll's event comes with the next frame, and would close it again.
    if (this.#scrolls.some(([parent, top]) => parent.scrollTop !== top)) await sleep(FRAMES);
    const isOpener = (one: Element) =>
      one !== field &&
      !submits(one) &&
      !isRemover(one) &&
      !hasWords(one.textContent) &&
      (matches(one, "[aria-haspopup]") || /\b(date|calendar)\b|^open$/i.test(nameOf(one)));
    const opener = within(surroundingsOf(field), "button,[role=button]").find(isOpener);
    const ways = [
      () => click(field, {}, true),
      () => thorough && opener && click(opener, {}, true),
      () => thorough && frameOf(field) !== field && click(frameOf(field)),
      () => thorough && (focus(field), pressKey(field, "ArrowDown")),
    ];
    for (const way of ways) {
      const trying = way();
      if (!trying) continue;
      await trying;
      if ((await until(isOpen, 200)) || this.expanded) break;
    }
    if (this.expanded) await until(isOpen, isTypable(field) ? 300 : LOAD_TIME);
  }

  /** Closes it, waits until it has gone and has given back the page and the focus, and leaves the field. */
  async close(): Promise<void> {
    if (isTakenOver()) return;
    const field = this.#field;
    const isClosed = () => !this.expanded;
    const focused = focusedIn();
    const inside = focused && !this.#before.has(focused) ? focused : undefined;
    if (!inside) await leave();
    // Escape comes second: a popup that has closed would pass it on to the dialog around the field.
    if (!(await until(isClosed, attribute(ownerOf(field), "aria-expanded") ? 60 : 450))) {
      await pressKey(inside ?? field, "Escape");
      if (!(await until(isClosed, 450))) await click(closest(field, "form") ?? field.ownerDocument.body);
    }
    await until(() => !field.isConnected || (!this.#isShown() && inScope(field, this.#job)), 800);
    if (inside) await sleep(10); // It gives the focus back a moment after it has gone.
    await nextTask();
    await leave();
    for (const [parent, top] of this.#scrolls) parent.scrollTo({ top, behavior: "instant" });
  }
}

/** An older form of the pattern has the states on a wrapper of the input. */
const ownerOf = (field: Element): Element => closest(field, "[role=combobox]") ?? field;

export const listsOf = (field: Element): Element[] =>
  [...new Set([field, ownerOf(field)])].flatMap((one) => referenced(one, "aria-controls", "aria-owns"));

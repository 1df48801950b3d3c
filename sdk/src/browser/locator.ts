// From an id to its element. An id is a key into what was listed, and is never run as a selector.

import { labels } from "./label.js";
import { type Entry, type Listing, labelOf, list, signatureOf } from "./listing.js";
import { isUnder, topModal } from "./modal.js";
import { Refusal } from "./refusal.js";
import { type Scope, isUsable } from "./scope.js";

export const BEHIND_DIALOG = new Refusal("it is behind a dialog");

/** What each id meant when a snapshot last gave it out. Undefined until the first snapshot since the page loaded. */
let issued: Map<string, Entry> | undefined;

export function remember(listing: Listing): void {
  issued ??= new Map();
  for (const [id, entry] of listing.byId) issued.set(id, entry);
}

/** Finds the targets of one list of actions. It lists the page again only when an element is not where it was. */
export class Locator {
  readonly #scope: Scope;
  readonly #known: Map<string, Entry>;
  readonly #reloaded = !issued;
  readonly #echoedLabels: Map<unknown, unknown>;
  #listing?: Listing;
  #stale = true;
  #modal?: [Element | undefined];

  /** `echoedLabels` are the labels that the agent gives for ids. They can only make an id fail. */
  constructor(scope: Scope, echoedLabels: Map<unknown, unknown>) {
    this.#scope = scope;
    this.#echoedLabels = echoedLabels;
    // A copy, so that a snapshot taken while the user confirms does not change what the actions mean.
    this.#known = new Map(issued ?? this.current().byId);
  }

  /** Says that the page may have changed. */
  invalidate(): void {
    this.#stale = true;
  }

  /** Says that a dialog may have opened or closed. Looking for one takes a search of the whole page. */
  invalidateModal(): void {
    this.#modal = undefined;
  }

  /** Returns the element that an id means, or the reason that there is none to act on. */
  find(id: string): [Element, Entry] | Refusal {
    const open = this.#reloaded || id.startsWith("bt:");
    const entry = this.#known.get(id) ?? (open ? this.#search((listing) => listing.byId.get(id)) : undefined);
    if (!entry) return new Refusal("it is not in the snapshot");

    const element = this.elementOf(entry);
    if (!element || this.#contradictsEcho(element, id)) return new Refusal("the page has changed; take a new snapshot");
    if (!isUsable(element, this.#scope)) return new Refusal("it is hidden or out of reach");
    if (isUnder((this.#modal ??= [topModal()])[0], element)) return BEHIND_DIALOG;
    return [element, entry];
  }

  /** An entry's element, or the one that was rendered in its place. */
  elementOf(entry: Entry): Element | undefined {
    return this.#ifSame(entry.element.deref(), entry) ?? this.#search((now) => this.#successor(entry, now));
  }

  entryOf(element: Element): Entry | undefined {
    return this.#search((listing) => listing.elements.get(element));
  }

  #ifSame(element: Element | undefined, entry: Entry): Element | undefined {
    // The elements of a frame that has navigated away are still connected, to a document that no window shows.
    const live = element?.isConnected && element.ownerDocument.defaultView?.document === element.ownerDocument;
    return live && signatureOf(element, labels(this.#scope)) === entry.signature ? element : undefined;
  }

  /** The element that was rendered in an entry's place, if there is no doubt which it is. */
  #successor(entry: Entry, listing: Listing): Element | undefined {
    const { all, count, index } = entry.duplicates;
    const duplicates = listing.bySignature.get(entry.signature);
    const duplicate = duplicates?.length === count ? duplicates[index] : undefined;
    return duplicate && !all.has(duplicate) ? this.#ifSame(duplicate, entry) : undefined;
  }

  /** After a reload, only the agent's copy of the snapshot can show that a position now holds another field. */
  #contradictsEcho(element: Element, id: string): boolean {
    const label = this.#reloaded && id.includes(":nth-of-type(") && this.#echoedLabels.get(id);
    return typeof label === "string" && label !== labelOf(element, labels(this.#scope));
  }

  #search<T>(pick: (listing: Listing) => T | undefined): T | undefined {
    return (this.#listing && pick(this.#listing)) ?? pick(this.current());
  }

  /** The page as it is now. */
  current(): Listing {
    if (this.#stale || !this.#listing) this.#listing = list(this.#scope);
    this.#stale = false;
    return this.#listing;
  }
}

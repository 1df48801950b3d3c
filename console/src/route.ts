import { Store } from "./store";

function read(): string[] {
  try {
    return location.hash.replace(/^#\/?/, "").split("/").map(decodeURIComponent);
  } catch {
    return ["unreadable"];
  }
}

/** The parts of the address after `#/`. */
export const route = new Store(read());
addEventListener("hashchange", () => route.set(read()));

export const href = (...parts: (string | number)[]): string => `#/${parts.map(encodeURIComponent).join("/")}`;

export function go(...parts: (string | number)[]): void {
  location.hash = href(...parts);
}

/** Like `go`, but leaves nothing of the present address in the history. */
export function replace(...parts: string[]): void {
  history.replaceState(null, "", href(...parts));
  route.set(read());
}

import { BerthClient, type Connection } from "berth-sdk";
import { forgetDrafts } from "./chat/draft";
import { Store } from "./store";

/** The API is beside the page, below any path that a proxy adds. */
export const baseUrl = new URL(".", location.href).href.replace(/\/$/, "");

// Not a cookie: those go to every port of a host, and so to any dev server on it.
const storageKey = `berth sign-in ${baseUrl}`;

/** The sign-in's token. The page never keeps a key. */
export const token = new Store(localStorage.getItem(storageKey));
addEventListener("storage", () => token.set(localStorage.getItem(storageKey)));

function keep(value: string | null): void {
  if (value) localStorage.setItem(storageKey, value);
  else localStorage.removeItem(storageKey);
  token.set(value);
}

/** Whether the last request failed to reach the server. */
export const away = new Store(false);

export const connection: Connection = {
  baseUrl,
  token: () => token.value ?? "",
  async fetch(input, init) {
    const sent = token.value;
    const response = await fetch(input, init).catch((error: unknown) => {
      if (!init?.signal?.aborted) away.set(true);
      throw error;
    });
    if (away.value) away.set(false);
    if (response.status === 401 && sent === token.value) keep(null);
    return response;
  },
};

export const client = new BerthClient(connection);

export async function signIn(code: string): Promise<void> {
  const { token: next } = await new BerthClient({ baseUrl }).signIn(code);
  if (token.value) await client.signOut().catch(() => undefined); // It may have expired.
  keep(next);
}

export async function signInWithKey(key: string): Promise<void> {
  const { url } = await new BerthClient({ baseUrl, token: key.trim() }).newSignInLink();
  await signIn(url.slice(url.lastIndexOf("/") + 1));
}

export async function signOut(): Promise<void> {
  await client.signOut();
  await forgetDrafts();
  keep(null);
}

/** Rises when the list of chats may have changed. */
export const chatsVersion = new Store(0);
export const chatsChanged = (): void => chatsVersion.set(chatsVersion.value + 1);

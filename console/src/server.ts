import { BerthClient, BerthError, type Connection } from "berth-sdk";
import { forgetAllFiles } from "./chat/attachments";
import { keepDraftsFor } from "./chat/draft";
import { replace } from "./route";
import { Store } from "./store";

/** The API is beside the page, below any path that a proxy adds. */
export const baseUrl = new URL(".", location.href).href.replace(/\/$/, "");

// Not a cookie: those go to every port of a host, and so to any dev server on it.
const storageKey = `berth sign-in ${baseUrl}`;

/** The sign-in's token. The page never keeps a key. Each change of it may be a change of user. */
export const token = new Store(localStorage.getItem(storageKey));

/** Whether the last request failed to reach the server. */
export const unreachable = new Store(false);

/** How many sign-outs the server has yet to confirm. */
export const pendingSignOuts = new Store(0);

/** They are made anew for each sign-in, so that work in progress never continues as the next user. */
export let connection = connectAs(token.value);
export let client = new BerthClient(connection);

keepDraftsFor(token.value);
// A page that the browser has frozen misses the first of these.
for (const event of ["storage", "pageshow"])
  addEventListener(event, () => switchUser(localStorage.getItem(storageKey)));

function connectAs(own: string | null): Connection {
  return {
    baseUrl,
    token: own ?? "",
    async fetch(input, init) {
      const response = await fetch(input, init).catch((error: unknown) => {
        if (!init?.signal?.aborted) unreachable.set(true);
        throw error;
      });
      if (unreachable.value) unreachable.set(false);
      if (response.status === 401 && own && own === localStorage.getItem(storageKey)) storeToken(null);
      return response;
    },
  };
}

/** Changes who is signed in to this tab, and leaves nothing of the last user in it. */
function switchUser(next: string | null): void {
  if (next === token.value) return;
  if (token.value) replace();
  keepDraftsFor(next);
  connection = connectAs(next);
  client = new BerthClient(connection);
  token.set(next);
}

/** Changes who is signed in to the browser. Its other tabs follow. */
function storeToken(next: string | null): void {
  if (next) localStorage.setItem(storageKey, next);
  else localStorage.removeItem(storageKey);
  void forgetAllFiles();
  switchUser(next);
}

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Revokes a token, retrying while the tab is open. It is not stored for later, since the next user could read it. */
async function revoke(old: string): Promise<void> {
  const previous = new BerthClient({
    baseUrl,
    token: old,
    fetch: (url, init) => fetch(url, { ...init, keepalive: true }),
  });
  const isRevoked = (error: unknown): boolean => error instanceof BerthError && error.status === 401;
  pendingSignOuts.set(pendingSignOuts.value + 1);
  while (!(await previous.signOut().then(() => true, isRevoked))) await pause(2000);
  pendingSignOuts.set(pendingSignOuts.value - 1);
}

/** Ends the browser's sign-in, whether or not the server answers, and puts another or none in its place. */
async function replaceSignIn(next: string | null): Promise<void> {
  const old = token.value;
  localStorage.removeItem(storageKey); // The tab may be closed during the wait.
  if (old) await Promise.race([revoke(old), pause(1000)]);
  storeToken(next);
}

export const signOut = (): Promise<void> => replaceSignIn(null);

export async function signIn(code: string): Promise<void> {
  await replaceSignIn((await new BerthClient({ baseUrl }).signIn(code)).token);
}

export async function signInWithKey(key: string): Promise<void> {
  const { url } = await new BerthClient({ baseUrl, token: key.trim() }).newSignInLink();
  await signIn(url.slice(url.lastIndexOf("/") + 1));
}

/** Rises when the list of chats may have changed. */
export const chatsVersion = new Store(0);
export const chatsChanged = (): void => chatsVersion.set(chatsVersion.value + 1);

import { BerthClient, BerthError, type Connection } from "berth-sdk";
import { forgetAllFiles } from "./chat/attachments";
import { keepDraftsFor } from "./chat/draft";
import { replace } from "./route";
import { Store } from "./store";

/** The API is beside the page, below any path that a proxy adds. */
export const baseUrl = new URL(".", location.href).href.replace(/\/$/, "");

// Not a cookie: those go to every port of a host, and so to any dev server on it.
const storageKey = `berth sign-in ${baseUrl}`;

/** The sign-in's token. The page never keeps a key. Each change of it may be a change of person. */
export const token = new Store(localStorage.getItem(storageKey));

/** Whether the last request failed to reach the server. */
export const away = new Store(false);

/** How many sign-outs the server has yet to hear of. */
export const untold = new Store(0);

/** They are made anew for each sign-in, so that work which holds on to them never goes on as the next person. */
export let connection = connectAs(token.value);
export let client = new BerthClient(connection);

keepDraftsFor(token.value);
// A page that the browser has frozen misses the first of these.
for (const event of ["storage", "pageshow"]) addEventListener(event, () => become(localStorage.getItem(storageKey)));

function connectAs(own: string | null): Connection {
  return {
    baseUrl,
    token: own ?? "",
    async fetch(input, init) {
      const response = await fetch(input, init).catch((error: unknown) => {
        if (!init?.signal?.aborted) away.set(true);
        throw error;
      });
      if (away.value) away.set(false);
      if (response.status === 401 && own && own === localStorage.getItem(storageKey)) keep(null);
      return response;
    },
  };
}

/** Changes who is signed in to this tab, and leaves nothing of the last person in it. */
function become(next: string | null): void {
  if (next === token.value) return;
  if (token.value) replace();
  keepDraftsFor(next);
  connection = connectAs(next);
  client = new BerthClient(connection);
  token.set(next);
}

/** Changes who is signed in to the browser. Its other tabs follow. */
function keep(next: string | null): void {
  if (next) localStorage.setItem(storageKey, next);
  else localStorage.removeItem(storageKey);
  void forgetAllFiles();
  become(next);
}

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Ends a token at the server, and tries for as long as the tab is open. Stored for later, it would be there for the next person. */
async function end(old: string): Promise<void> {
  const leaving = new BerthClient({
    baseUrl,
    token: old,
    fetch: (url, init) => fetch(url, { ...init, keepalive: true }),
  });
  const hasEnded = (error: unknown): boolean => error instanceof BerthError && error.status === 401;
  untold.set(untold.value + 1);
  while (!(await leaving.signOut().then(() => true, hasEnded))) await pause(2000);
  untold.set(untold.value - 1);
}

/** Ends the browser's sign-in, whether or not the server answers, and puts another or none in its place. */
async function handOver(next: string | null): Promise<void> {
  const old = token.value;
  localStorage.removeItem(storageKey); // The tab may be closed during the wait.
  if (old) await Promise.race([end(old), pause(1000)]);
  keep(next);
}

export const signOut = (): Promise<void> => handOver(null);

export async function signIn(code: string): Promise<void> {
  await handOver((await new BerthClient({ baseUrl }).signIn(code)).token);
}

export async function signInWithKey(key: string): Promise<void> {
  const { url } = await new BerthClient({ baseUrl, token: key.trim() }).newSignInLink();
  await signIn(url.slice(url.lastIndexOf("/") + 1));
}

/** Rises when the list of chats may have changed. */
export const chatsVersion = new Store(0);
export const chatsChanged = (): void => chatsVersion.set(chatsVersion.value + 1);

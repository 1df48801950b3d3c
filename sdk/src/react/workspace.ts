import { useEffect, useMemo, useSyncExternalStore } from "react";
import { Chat } from "../chat.js";
import { isTransient } from "../retry.js";
import type { Schemas } from "../types.js";
import type { ChatConnectionOptions } from "./connection.js";
import { Feed } from "./feed.js";
import { keepReading } from "./live.js";
import { type Timeline, advance, emptyTimeline } from "./timeline.js";
import { TokenCache } from "./token.js";

export interface UseWorkspaceOptions extends ChatConnectionOptions {
  /** Who is signed in to the app. When it changes, the hooks drop the token and all that they have loaded. */
  user?: string | number | null;
}

/** A page's hold on a chat's sandbox, for the other hooks. They share its token and its streams. */
export interface Workspace {
  /** The client, with a token that is kept fresh, for what no hook does. */
  readonly chat: Chat;
}

interface State extends Timeline {
  /** The event to go on from. */
  seq: number;
  /** `offline` is tried again by itself, and `refused` is not. */
  status: "connecting" | "online" | "offline" | "refused";
  error?: Error;
  /** How often berth has come back after it was lost. */
  recoveries: number;
}

class LiveWorkspace implements Workspace {
  readonly chat: Chat;
  state: State = { ...emptyTimeline, seq: 0, status: "connecting", recoveries: 0 };
  readonly #token = new TokenCache(() => this.options.getToken);

  /** Tells when `state` has been replaced. */
  readonly updates = new Feed<void>((emit) => {
    const update = (change: Partial<State>): void => {
      this.state = { ...this.state, ...change };
      emit();
    };
    const read = async (signal: AbortSignal): Promise<void> => {
      try {
        update(await this.#catchUp(signal));
      } catch (error) {
        if (!signal.aborted && isTransient(error)) update({ status: "offline" });
        throw error;
      }
      // A stream may end while all is well, so only the next catching up tells whether berth is lost.
      await this.#follow(update, signal).catch((cause: unknown) => {
        throw new Error("The stream of events was cut.", { cause });
      });
    };
    return keepReading(read, (error) => update({ status: "refused", error }));
  });

  /** The changes to the files, or why they cannot be followed. */
  readonly changes = new Feed<Schemas["Changes"] | Error>((emit) =>
    keepReading(async (signal) => {
      for await (const changes of this.chat.followChanges({ signal, resumeWindow: Infinity })) emit(changes);
    }, emit),
  );

  constructor(public options: UseWorkspaceOptions) {
    const { baseUrl, chatId } = options;
    const token = () => this.#token.get();
    this.chat = new Chat({ baseUrl, token, fetch: (url, init) => this.#fetch(url, init) }, chatId);
  }

  /** Takes in the stored events as one change, so that nothing acts on each rewind of the past. */
  async #catchUp(signal: AbortSignal): Promise<Partial<State>> {
    let timeline: Timeline = this.state;
    let { seq } = this.state;
    for await (const event of this.chat.events(seq, { signal }))
      [timeline, seq] = [advance(timeline, event), event.seq];
    signal.throwIfAborted();
    const recoveries = this.state.recoveries + Number(this.state.status === "offline");
    return { ...timeline, seq, status: "online", error: undefined, recoveries };
  }

  async #follow(update: (change: Partial<State>) => void, signal: AbortSignal): Promise<void> {
    for await (const event of this.chat.follow(this.state.seq, { signal, resumeWindow: 0 })) {
      signal.throwIfAborted();
      const timeline = advance(this.state, event);
      if (timeline !== this.state) update({ ...timeline, seq: event.seq });
    }
  }

  /** Asks once more with a new token if one is refused, since this machine's clock may be wrong. */
  async #fetch(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
    const send = this.options.fetch ?? fetch;
    const response = await send(url, init);
    if (response.status !== 401) return response;
    this.#token.drop();
    if (init?.body instanceof ReadableStream) return response; // It has been used up.
    const headers = new Headers(init?.headers);
    headers.set("authorization", `Bearer ${await this.#token.get()}`);
    return send(url, { ...init, headers });
  }
}

/** Opens a chat's workspace with a chat token. Give the result to the other hooks, in any component. */
export function useWorkspace(options: UseWorkspaceOptions): Workspace {
  const workspace = useMemo(() => new LiveWorkspace(options), [options.baseUrl, options.chatId, options.user]);
  useEffect(() => void (workspace.options = options));
  return workspace;
}

/** Whether the page is in touch with berth. `error` says why it is `refused`. */
export function useConnection(workspace: Workspace): Pick<State, "status" | "error"> {
  const { status, error } = useWorkspaceState(workspace);
  return { status, error };
}

export function useWorkspaceState(workspace: Workspace): State {
  const live = workspace as LiveWorkspace;
  const read = () => live.state;
  return useSyncExternalStore(live.updates.subscribe, read, read);
}

export const changesOf = (workspace: Workspace): Feed<Schemas["Changes"] | Error> =>
  (workspace as LiveWorkspace).changes;

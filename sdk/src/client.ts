import { Chat } from "./chat.js";
import { BerthError, type Connection, call, causeOf, openLines } from "./http.js";
import type { Schemas } from "./types.js";

export interface BuildOptions {
  /** Cancels the build. */
  signal?: AbortSignal;
  /** Is shown each line of the log. */
  onLog?: (line: Schemas["BuildEvent"]) => void;
}

/** Fills what a connection leaves open from `BERTH_URL` and `BERTH_TOKEN`, where there is an environment. */
export function withDefaults({ baseUrl, token, headers, fetch }: Connection): Connection {
  const env = (globalThis as { process?: { env?: Record<string, string | undefined> } }).process?.env;
  const fallback = env?.BERTH_URL?.trim() || ("document" in globalThis ? "" : "http://127.0.0.1:8470");
  return { baseUrl: baseUrl ?? fallback, token: token ?? env?.BERTH_TOKEN?.trim(), headers, fetch };
}

/** The client of berth's native API. */
export class BerthClient {
  readonly #connection: Connection;

  constructor(connection: Connection = {}) {
    this.#connection = withDefaults(connection);
  }

  server(): Promise<Schemas["ServerInfo"]> {
    return call(this.#connection, "GET", "/v1/server");
  }

  /** A handle on a chat. It makes no request. */
  chat(id: string): Chat {
    return new Chat(this.#connection, id);
  }

  async newChat(options: Schemas["ChatOptions"] = {}): Promise<Chat> {
    return this.chat((await call<Schemas["Chat"]>(this.#connection, "POST", "/v1/chats", { json: options })).id);
  }

  /** Yields the chats that have all the given metadata, newest first. */
  async *chats(metadata: Record<string, string> = {}): AsyncGenerator<Schemas["Chat"], void> {
    const query = new URLSearchParams(Object.entries(metadata).map(([key, value]) => [`metadata[${key}]`, value]));
    for (;;) {
      const page = await call<Schemas["ChatPage"]>(this.#connection, "GET", `/v1/chats?${query}`);
      yield* page.chats;
      if (!page.next) return;
      query.set("cursor", page.next);
    }
  }

  /** Makes a snapshot. The error of a failed step has the end of its output. */
  async build(
    build: Schemas["Build"],
    { signal, onLog }: BuildOptions = {},
  ): Promise<{ snapshotId: string; cached: boolean }> {
    const log = await openLines<Schemas["BuildEvent"]>(this.#connection, "POST", "/v1/builds", { json: build, signal });
    let last: Schemas["BuildEvent"] | undefined;
    let cause: unknown = "the server closed the stream";
    try {
      for await (last of log) onLog?.(last);
    } catch (error) {
      cause = error;
    }
    signal?.throwIfAborted();
    if (last?.error) throw new BerthError(last.error.code, last.error.message);
    if (!last?.snapshot_id)
      throw new BerthError("unfinished", `The build's end was not seen: ${causeOf(cause)}`, { cause });
    return { snapshotId: last.snapshot_id, cached: last.cached === true };
  }

  async snapshots(): Promise<Schemas["Snapshot"][]> {
    return (await call<Schemas["SnapshotList"]>(this.#connection, "GET", "/v1/snapshots")).snapshots;
  }

  snapshot(id: string): Promise<Schemas["Snapshot"]> {
    return call(this.#connection, "GET", `/v1/snapshots/${encodeURIComponent(id)}`);
  }

  deleteSnapshot(id: string): Promise<void> {
    return call(this.#connection, "DELETE", `/v1/snapshots/${encodeURIComponent(id)}`);
  }

  /** Deletes the builds' cached steps, or with `all` every snapshot that is not in use. */
  prune(options: Schemas["PruneOptions"] = {}): Promise<Schemas["PruneResult"]> {
    return call(this.#connection, "POST", "/v1/snapshots/prune", { json: options });
  }
}

import { BerthError, type Connection, pages } from "./http.js";
import type { Schemas } from "./types.js";
import { Routes } from "./workspace/routes.js";
import { Workspace } from "./workspace/workspace.js";

export interface SandboxFilter {
  tags?: Record<string, string>;
  name_prefix?: string;
  status?: Schemas["Sandbox"]["status"];
}

/** A sandbox that your app drives itself, with no chat. Get it from a `BerthClient`. */
export class Sandbox extends Workspace {
  readonly #routes: Routes;

  constructor(
    connection: Connection,
    /** Its id, or the name by which it was asked for. */
    readonly id: string,
  ) {
    if (!id.replace(/\./g, "")) throw new BerthError("invalid_request", `"${id}" cannot be a sandbox's name or id.`);
    const routes = new Routes(connection, `/v1/sandboxes/${encodeURIComponent(id)}`);
    super(routes);
    this.#routes = routes;
  }

  /** Its settings, its status and its ports' URLs. It does not resume the sandbox. */
  get(): Promise<Schemas["Sandbox"]> {
    return this.#routes.call("GET", "");
  }

  update(patch: Schemas["SandboxPatch"]): Promise<Schemas["Sandbox"]> {
    return this.#routes.call("PATCH", "", { json: patch });
  }

  /** Ends its processes, deletes its files and its automatic snapshots, and frees its name. */
  delete(): Promise<void> {
    return this.#routes.call("DELETE", "");
  }

  /** Ends its session, with all its processes. Only a persistent sandbox keeps its files. */
  stop(): Promise<Schemas["Sandbox"]> {
    return this.#routes.call("POST", "/stop");
  }

  /** Begins a session, unless one is running. */
  resume(): Promise<Schemas["Sandbox"]> {
    return this.#routes.call("POST", "/resume");
  }

  /** Puts off the running session's timeout. */
  extend(seconds: number): Promise<Schemas["Sandbox"]> {
    return this.#routes.call("POST", "/extend", { json: { seconds } });
  }

  /** Makes a new sandbox with this one's present files, and its settings but for those that are given. */
  async fork(options: Schemas["SandboxForkOptions"] = {}): Promise<Sandbox> {
    const fork = await this.#routes.call<Schemas["Sandbox"]>("POST", "/fork", { json: options });
    return new Sandbox(this.#routes.connection, fork.id);
  }

  /** Stops the sandbox, and keeps its files as a snapshot, from which sandboxes and chats can start. */
  takeSnapshot(options: Schemas["SnapshotOptions"] = {}): Promise<Schemas["Snapshot"]> {
    return this.#routes.call("POST", "/snapshots", { json: options });
  }

  /** Yields the snapshots that were taken of it, newest first. */
  async *snapshots(): AsyncGenerator<Schemas["Snapshot"], void> {
    for await (const page of this.#pages<Schemas["SnapshotPage"]>("/snapshots")) yield* page.snapshots;
  }

  /** Stops the sandbox, and has its next session begin with a snapshot's files. */
  rollback(snapshotId: string): Promise<Schemas["Sandbox"]> {
    return this.#routes.call("POST", "/rollback", { json: { snapshot_id: snapshotId } });
  }

  /** Yields its sessions, newest first. */
  async *sessions(): AsyncGenerator<Schemas["Session"], void> {
    for await (const page of this.#pages<Schemas["SessionPage"]>("/sessions")) yield* page.sessions;
  }

  #pages<Page extends { next?: string }>(path: string) {
    return pages<Page>(this.#routes.connection, this.#routes.base + path);
  }
}

import type { Chat } from "../chat.js";
import { BerthClient } from "../client.js";
import { BerthError, type Connection, failsWith } from "../http.js";
import { defined } from "../provider/agent.js";
import type { Configured } from "../provider/configure.js";
import type { BerthConfig } from "../provider/model.js";
import type { Sandbox } from "../sandbox.js";
import type { Schemas } from "../types.js";
import { unsupported } from "./errors.js";

/** The name of a session's sandbox, and the id of its chat. */
export const nameOf = (sessionId: string): string => `harness-${encodeURIComponent(sessionId)}`;

/** The site of each session that `berthSandbox` has made, by which the adapter knows it. */
export const sites = new WeakMap<object, Site>();

type Settings = Schemas["SandboxOptions"];

const [noChat, noSandbox] = [failsWith("chat_not_found"), failsWith("sandbox_not_found")];

/**
 * The sandbox of one session. It is a plain one, which a chat may adopt. But if it is first needed for a turn, the chat
 * brings its own: only that can come from the pool with its CLI running, or have a named agent's files.
 */
export class Site {
  /** A directory that is made when the sandbox is first used. */
  directory: string | undefined;
  /** Those of its ports, as it was made or found. */
  routes: Schemas["Route"][] = [];
  readonly #client: BerthClient;
  #sandbox: Sandbox | undefined;
  #cameWithChat = false;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(
    readonly connection: Connection,
    readonly name: string,
    readonly settings: Settings,
  ) {
    this.#client = new BerthClient(connection);
  }

  /** Whether the sandbox is still to be made, and a chat's could stand in for it. */
  get canWait(): boolean {
    const fits = (key: string): boolean => /^(snapshot_id|network|credentials|timeout_seconds)$/.test(key);
    return !this.#sandbox && Object.keys(defined(this.settings)).every(fits);
  }

  /** Takes up the sandbox that has this site's name, or whose chat has. It reports whether there is one. */
  async find(): Promise<boolean> {
    const [sandbox, chat] = [this.#client.sandbox(this.name), this.#client.chat(this.name)];
    const plain = await sandbox.get().catch(noSandbox);
    const id = plain?.id ?? (await chat.get().catch(noChat))?.sandbox_id;
    if (id) [this.#sandbox, this.#cameWithChat, this.routes] = [this.#client.sandbox(id), !plain, plain?.routes ?? []];
    return !!id;
  }

  /** Makes a plain sandbox. */
  async make(settings: Settings, signal?: AbortSignal): Promise<Sandbox> {
    this.#sandbox = await this.#client.newSandbox({ ...settings, name: this.name }, { signal });
    if (settings.ports) ({ routes: this.routes } = await this.#sandbox.get());
    return this.#sandbox;
  }

  /** Returns the sandbox, which is made if need be. */
  sandbox(): Promise<Sandbox> {
    return this.#alone(async () => {
      const sandbox = this.#sandbox ?? (await this.make(this.settings));
      if (this.directory) await sandbox.exec({ cmd: "mkdir", args: ["-p", this.directory], cwd: "/" });
      this.directory = undefined;
      return sandbox;
    });
  }

  /** Has `configure` make or find a chat that works in this sandbox. */
  host(chat: Chat, config: BerthConfig, configure: (config: BerthConfig) => Promise<Configured>): Promise<Configured> {
    return this.#alone(async () => {
      const { snapshot_id, network, credentials } = this.settings;
      const brings = this.canWait && chat.id === this.name;
      const fields = brings ? { snapshot_id, network, credentials } : await this.#adoption(config);
      const configured = await configure({ ...config, ...this.connection, chat: { ...fields, ...config.chat } });
      const { sandbox_id } = configured.info;
      if (brings) [this.#sandbox, this.#cameWithChat] = [this.#client.sandbox(sandbox_id), true];
      if (sandbox_id === this.#sandbox?.id) return configured;
      throw new BerthError("chat_exists", `The chat "${chat.id}" has another sandbox than this session.`, {
        status: 409,
      });
    });
  }

  /** Ends a chat, and leaves the sandbox. So one that has brought that is deleted only by {@link destroy}. */
  async leave(chat: Chat): Promise<void> {
    await (this.#cameWithChat && chat.id === this.name ? chat.cancel({ queue: "clear" }) : chat.delete()).catch(noChat);
  }

  /** Stops the sandbox, unless that would cancel a turn which the session is to go on with. */
  async stop(): Promise<void> {
    const info = await this.#sandbox?.get().catch(noSandbox);
    const isAtWork = info?.chat_id && (await this.#client.chat(info.chat_id).get()).running;
    if (info && !isAtWork) await this.#sandbox?.stop();
  }

  /** Deletes the sandbox, and the session's own chat. */
  destroy(): Promise<void> {
    return this.#alone(async () => {
      await this.#client.chat(this.name).delete().catch(noChat);
      await this.#sandbox?.delete().catch(noSandbox);
    });
  }

  /** The fields with which a chat adopts the sandbox. */
  async #adoption({ agent, chat = {} }: BerthConfig): Promise<Schemas["ChatOptions"]> {
    const files = typeof agent === "object" ? "dirty" in agent || agent.snapshotId : agent;
    if ((files || chat.agent || chat.snapshot_id) && !this.#cameWithChat && !this.settings.snapshot_id) {
      throw unsupported(
        "The sandbox is made before the chat, so it lacks the agent's files. Give berthSandbox the agent's snapshot_id.",
      );
    }
    return { sandbox_id: (this.#sandbox ?? (await this.make(this.settings))).id };
  }

  /** Runs `work` after all earlier work, so that only one sandbox is made. */
  #alone<T>(work: () => Promise<T>): Promise<T> {
    const outcome = this.#queue.then(work);
    this.#queue = outcome.catch(() => undefined);
    return outcome;
  }
}

import { toBase64, toText } from "./bytes.js";
import type { BuildOptions } from "./builds.js";
import { BerthClient } from "./client.js";
import type { Connection } from "./http.js";
import type { Cli, Schemas } from "./types.js";

export interface AgentOptions {
  /** `"default"` names the server's default snapshot. */
  snapshotId: string;
  /** Where its builds and chats may connect. */
  network?: string | string[];
}

export interface AgentFile {
  /** A relative path is in `/workspace`. */
  path: string;
  content: string | Uint8Array;
  mode?: number;
}

export type Command = Schemas["Command"];

/** What is left out is taken from `BERTH_URL` and `BERTH_TOKEN`. */
export type PrepareOptions = Connection & BuildOptions;

/** It runs for as long as a caller of `prepare` waits for it. */
interface SharedBuild {
  done: Promise<void>;
  waiters: number;
  life: AbortController;
}

/** A CLI and a snapshot, with steps that are waiting to be built into it. */
export class Agent {
  readonly type: Cli;
  readonly network: AgentOptions["network"];
  #snapshotId: string;
  #steps: Schemas["Step"][] = [];
  #built = 0; // how many steps have left the queue
  #building: SharedBuild | undefined;

  private constructor(type: Cli, options: AgentOptions) {
    this.type = type;
    this.network = options.network;
    this.#snapshotId = options.snapshotId.trim();
  }

  static create(type: Cli, options: AgentOptions): Agent {
    if (!(options as Partial<AgentOptions> | undefined)?.snapshotId?.trim()) {
      throw new TypeError(`The agent's snapshotId is blank. Use "default" for the server's default snapshot.`);
    }
    return new Agent(type, options);
  }

  /** The agent's snapshot, which lacks any steps that are waiting. */
  get snapshotId(): string {
    return this.#snapshotId;
  }

  /** Whether steps are waiting for {@link prepare}. */
  get dirty(): boolean {
    return this.#steps.length > 0;
  }

  /** Queues one step that writes the files, if there are any. */
  addFiles(files: AgentFile[]): this {
    const copies = files.map(({ path, content, mode }) =>
      typeof content === "string" ? { path, content, mode } : { path, content_base64: toBase64(content), mode },
    );
    if (copies.length > 0) this.#steps.push({ files: copies });
    return this;
  }

  /** Queues a step for each command. No shell is involved. */
  runCommands(commands: Command[]): this {
    this.#steps.push(...structuredClone(commands));
    return this;
  }

  /** Queues a step that replaces the snapshot's instructions, for every CLI. Bytes that are not UTF-8 throw. */
  setAgentMd(text: string | Uint8Array): this {
    this.#steps.push({ instructions: typeof text === "string" ? text : toText(text, true) });
    return this;
  }

  /**
   * Builds the waiting steps, in order, on the agent's snapshot, and adopts the new one. If that fails, the id and the
   * steps stay. Calls that overlap share one build, which is cancelled once all their signals have aborted.
   */
  async prepare(options: PrepareOptions = {}): Promise<void> {
    const { signal } = options;
    for (const target = this.#built + this.#steps.length; this.#built < target;) {
      signal?.throwIfAborted();
      const build = (this.#building ??= this.#start(options));
      build.waiters++;
      const waiting = new AbortController();
      try {
        await new Promise((resolve, reject) => {
          build.done.then(resolve, reject);
          signal?.addEventListener("abort", () => reject(signal.reason as Error), { signal: waiting.signal });
        });
      } finally {
        waiting.abort();
        if (--build.waiters === 0) build.life.abort();
        if (this.#building === build && (build.waiters === 0 || !signal?.aborted)) this.#building = undefined;
      }
    }
  }

  #start(options: PrepareOptions): SharedBuild {
    const life = new AbortController();
    const steps = [...this.#steps];
    const done = new BerthClient(options)
      .build(
        { base: this.#snapshotId, cli: this.type, steps, network: this.network },
        { signal: life.signal, onLog: options.onLog },
      )
      .then(({ snapshotId }) => {
        life.signal.throwIfAborted();
        this.#snapshotId = snapshotId;
        this.#steps.splice(0, steps.length);
        this.#built += steps.length;
      });
    return { done, waiters: 0, life };
  }
}

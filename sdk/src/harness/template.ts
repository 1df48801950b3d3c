import { toBase64 } from "../bytes.js";
import type { BerthClient } from "../client.js";
import type { Schemas } from "../types.js";
import { type Shell, shellOf } from "./shell.js";

type Settings = Schemas["SandboxOptions"];
type SetUp = (shell: Shell, options: { abortSignal?: AbortSignal }) => Promise<void>;

const tag = "harness-template";

// Vercel's adapters take pnpm for granted. This stand-in fetches it only if it is called. Version 11 needs Node.js 22.
const providePnpm = `type pnpm || install -D /dev/stdin /usr/local/bin/pnpm <<'END'
#!/bin/sh
exec npx --yes pnpm@10 "$@"
END`;

/**
 * A template is a stopped sandbox in which a harness has been set up, and from whose snapshot its sessions start. It is
 * found by a tag that it gets last, so one that is half made is never used.
 */
export class Templates {
  readonly #client: BerthClient;
  readonly #settings: Settings;
  readonly #queues = new Map<string, Promise<unknown>>();

  constructor(client: BerthClient, settings: Settings) {
    this.#client = client;
    this.#settings = settings;
  }

  /** Returns the settings of a sandbox that starts from an identity's template, which is made if there is none. */
  async settings(identity: string, setUp: SetUp, abortSignal?: AbortSignal): Promise<Settings> {
    const { snapshot_id, runtime, source, ...rest } = this.#settings;
    const key = await digest([identity, snapshot_id, runtime, source]);
    const findOrMake = async () => (await this.#find(key)) ?? this.#make(key, setUp, abortSignal);
    const snapshot = (this.#queues.get(key) ?? Promise.resolve()).then(findOrMake, findOrMake);
    this.#queues.set(key, snapshot);
    return { ...rest, snapshot_id: await snapshot };
  }

  async #find(key: string): Promise<string | undefined> {
    for await (const { current_snapshot_id } of this.#client.sandboxes({ tags: { [tag]: key } })) {
      if (current_snapshot_id) return current_snapshot_id;
    }
    return undefined;
  }

  async #make(key: string, setUp: SetUp, abortSignal?: AbortSignal): Promise<string> {
    const unwanted = { tags: undefined, ports: undefined, services: undefined, retention: undefined };
    const sandbox = await this.#client.newSandbox({ ...this.#settings, ...unwanted }, { signal: abortSignal });
    try {
      const shell = shellOf(() => Promise.resolve(sandbox));
      await shell.run({ command: providePnpm, abortSignal });
      await setUp(shell, { abortSignal });
      const { id } = await sandbox.takeSnapshot();
      await sandbox.update({ tags: { [tag]: key } });
      return id;
    } catch (error) {
      await sandbox.delete().catch(() => undefined);
      throw error;
    }
  }
}

async function digest(value: unknown): Promise<string> {
  const text = new TextEncoder().encode(JSON.stringify(value));
  return toBase64(new Uint8Array(await crypto.subtle.digest("SHA-256", text)));
}

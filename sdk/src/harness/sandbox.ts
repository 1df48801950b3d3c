import {
  HarnessSandboxAuthenticationError,
  type HarnessV1NetworkSandboxSession,
  type HarnessV1SandboxProvider,
} from "@ai-sdk/harness";
import { BerthClient } from "../client.js";
import { BerthError, type Connection, failsWith } from "../http.js";
import type { Sandbox } from "../sandbox.js";
import type { Schemas } from "../types.js";
import { networkOf } from "./network.js";
import { shellOf, workingDirectory } from "./shell.js";
import { Templates } from "./template.js";

/** How to reach berth, and the settings of each session's sandbox. */
export type BerthSandboxOptions = Connection & Omit<Schemas["SandboxOptions"], "name" | "persistent">;

const providerId = "berth";

/** A sandbox provider for `HarnessAgent`. Each session gets a persistent sandbox, which is named after it. */
export function berthSandbox(options: BerthSandboxOptions = {}): HarnessV1SandboxProvider {
  const { baseUrl, token, headers, fetch, ...given } = options;
  const client = new BerthClient(options);
  const settings = { timeout_seconds: 3600, ...given };
  const templates = new Templates(client, settings);

  async function sessionOf(sandbox: Sandbox): Promise<HarnessV1NetworkSandboxSession> {
    const { name, routes } = await sandbox.resume();
    const own = () => Promise.resolve(sandbox);
    const shell = shellOf(own);
    return Object.assign(networkOf(own, routes, settings.network_rules), shell, {
      id: name,
      defaultWorkingDirectory: workingDirectory,
      restricted: () => shell,
      stop: async () => void (await sandbox.stop().catch(ifGone)),
      destroy: () => sandbox.delete().catch(ifGone),
    });
  }

  return {
    specificationVersion: "harness-sandbox-v1",
    providerId,
    createSession: ({ sessionId, identity, onFirstCreate, abortSignal } = {}) =>
      authenticated(async () => {
        const start = identity && onFirstCreate && (await templates.settings(identity, onFirstCreate, abortSignal));
        const name = sessionId && nameOf(sessionId);
        return sessionOf(await client.newSandbox({ ...(start || settings), name }, { signal: abortSignal }));
      }),
    resumeSession: ({ sessionId, abortSignal }) =>
      authenticated(() => (abortSignal?.throwIfAborted(), sessionOf(client.sandbox(nameOf(sessionId))))),
  };
}

const ifGone = failsWith("sandbox_not_found");

const nameOf = (sessionId: string): string => `harness-${encodeURIComponent(sessionId)}`;

async function authenticated<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    if (!(cause instanceof BerthError && (cause.status === 401 || cause.code === "token_not_allowed"))) throw cause;
    const message = `${cause.message} Give berthSandbox an API key as its token, or set BERTH_TOKEN.`;
    throw new HarnessSandboxAuthenticationError({ message, sandboxProviderId: providerId, cause });
  }
}

import {
  HarnessSandboxAuthenticationError,
  type HarnessV1NetworkSandboxSession,
  type HarnessV1SandboxProvider,
} from "@ai-sdk/harness";
import { randomId } from "../bytes.js";
import { BerthClient, withDefaults } from "../client.js";
import { BerthError, type Connection } from "../http.js";
import type { Schemas } from "../types.js";
import { networkOf } from "./network.js";
import { type Shell, shellOf, workingDirectory } from "./shell.js";
import { Site, nameOf, sites } from "./site.js";
import { Templates } from "./template.js";

/** How to reach berth, and the settings of each session's sandbox. */
export type BerthSandboxOptions = Connection & Omit<Schemas["SandboxOptions"], "name" | "persistent">;

const providerId = "berth";

/** A sandbox provider for `HarnessAgent`. Each session gets a persistent sandbox, which is named after it. */
export function berthSandbox(options: BerthSandboxOptions = {}): HarnessV1SandboxProvider {
  const { baseUrl, token, headers, fetch, ...given } = options;
  const settings = { timeout_seconds: 3600, ...given };
  const templates = new Templates(new BerthClient(options), settings);
  const siteOf = (sessionId: string) => new Site(withDefaults(options), nameOf(sessionId), settings);

  return {
    specificationVersion: "harness-sandbox-v1",
    providerId,
    createSession: ({ sessionId = randomId(), identity, onFirstCreate, abortSignal } = {}) =>
      authenticated(async () => {
        const site = siteOf(sessionId);
        if (await site.find()) {
          throw new BerthError("sandbox_exists", `The session "${sessionId}" exists. Resume it.`, { status: 409 });
        }
        const start = identity && onFirstCreate && (await templates.settings(identity, onFirstCreate, abortSignal));
        if (start || !site.canWait) await site.make(start || settings, abortSignal);
        return sessionOf(site);
      }),
    resumeSession: ({ sessionId, abortSignal }) =>
      authenticated(async () => {
        abortSignal?.throwIfAborted();
        const site = siteOf(sessionId);
        if (await site.find()) return sessionOf(site);
        throw new BerthError("sandbox_not_found", `The session "${sessionId}" has no sandbox.`, { status: 404 });
      }),
  };
}

/** What `HarnessAgent` runs at the start of every session. It is no reason to make the sandbox yet. */
const makeWorkDir = 'mkdir -p "$WORK_DIR"';

function sessionOf(site: Site): HarnessV1NetworkSandboxSession {
  const sandbox = () => site.sandbox();
  const direct = shellOf(sandbox);
  const shell: Shell = {
    ...direct,
    async run(options) {
      if (!site.canWait || options.command !== makeWorkDir || site.directory) return direct.run(options);
      site.directory = options.env?.WORK_DIR;
      return { exitCode: 0, stdout: "", stderr: "" };
    },
  };
  const session = Object.assign(networkOf(sandbox, site.routes, site.settings.network_rules), shell, {
    id: site.name,
    defaultWorkingDirectory: workingDirectory,
    restricted: () => shell,
    stop: () => site.stop(),
    destroy: () => site.destroy(),
  });
  sites.set(session, site).set(shell, site);
  return session;
}

async function authenticated<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    if (!(cause instanceof BerthError && (cause.status === 401 || cause.code === "token_not_allowed"))) throw cause;
    const message = `${cause.message} Give berthSandbox an API key as its token, or set BERTH_TOKEN.`;
    throw new HarnessSandboxAuthenticationError({ message, sandboxProviderId: providerId, cause });
  }
}

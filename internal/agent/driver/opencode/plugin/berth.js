// berth's plugin for OpenCode, for what that has no setting or message. berth writes settings.json beside it.
// OpenCode takes each export of this file for a plugin, and makes one of it for each of its instances.
import { Database } from "bun:sqlite";
import path from "node:path";
import { foresee } from "./edits.js";
import { modelFetch, restoreError } from "./model.js";
import { ensureRipgrep } from "./ripgrep.js";
import settings from "./settings.json";
import { describe, report, started, turn } from "./updates.js";
import { intercept, notify, request, send } from "./wire.js";

// These need no approval. A subagent's own tools are asked about like the agent's.
const harmless = /^(read|glob|grep|skill|todowrite|task|webfetch|invalid|lsp|list_mcp_resources|list_mcp_resource_templates|read_mcp_resource)$/;

let latest; // the instance that has the session
let steers = [];

// OpenCode has a second reader of configs, which ignores OPENCODE_DISABLE_PROJECT_CONFIG and would run a project's plugins. That looks
// for none if the working directory is the one of its own config, which it finds by resolving first the one and then the other.
const { resolve } = path;
const directories = new Set();
let resolved;
path.resolve = (...names) => {
  const isThatTest = directories.has(resolved) && names.length === 1 && names[0] === settings.configDir;
  return (resolved = isThatTest ? resolved : resolve(...names));
};

ensureRipgrep(settings.overrides);
intercept({
  fromBerth({ id, method, params }) {
    if (method === "_berth/steer") return steers.push(params);
    if (method === "session/prompt" || method === "session/cancel") steers = [];
    if (method !== "session/prompt") return false;
    Object.assign(turn, { session: params.sessionId, request: id });
    if (params.prompt.length !== 1 || params.prompt[0].text !== "/compact") return false;
    compact(id); // OpenCode would run a project's skill of that name.
    return true;
  },
  toBerth(message) {
    if (message.method === "session/update") return undefined; // updates.js sends its own.
    if (message.method !== undefined || message.id !== turn.request) return message;
    finish(restoreError(message));
    return undefined;
  },
});

async function compact(id) {
  const [providerID, ...model] = settings.config.model.split("/");
  turn.compacted = false;
  await latest.session.summarize({ path: { id: turn.session }, body: { providerID, modelID: model.join("/") } }).catch(console.error);
  await finish(turn.compacted ? { id, result: { stopReason: "end_turn" } } : { id, error: { code: -32603, message: "the compaction failed" } });
}

// finish answers a prompt. A compaction that has not succeeded is forgotten, or it would take the place of the next answer.
async function finish(response) {
  for (const message of turn.compacting.splice(0)) await latest._client.delete({ url: `/session/${turn.session}/message/${message}` }).catch(console.error);
  foldLog();
  send(response);
}

// A turn writes a megabyte to SQLite's log, and changes few pages. So this keeps a checkpoint small, and its session in one file.
function foldLog() {
  try {
    const db = new Database(settings.database);
    db.run("PRAGMA synchronous = OFF; PRAGMA wal_checkpoint(TRUNCATE)");
    db.close();
  } catch (error) {
    console.error(error);
  }
}

const isTable = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

// merge lays settings over a config. Lists are joined, but for that of providers.
function merge(config, ours) {
  for (const [key, value] of Object.entries(ours)) {
    if (isTable(value) && isTable(config[key])) merge(config[key], value);
    else config[key] = Array.isArray(value) && key !== "enabled_providers" ? [...(config[key] ?? []), ...value] : value;
  }
}

// neverAsk allows what a snapshot's rules would ask about, since berth has been asked by then.
function neverAsk(rules) {
  for (const [key, rule] of Object.entries(rules ?? {})) {
    if (rule === "ask") rules[key] = "allow";
    else if (isTable(rule)) neverAsk(rule);
  }
}

function configure(config) {
  const { mcp, ...rest } = structuredClone(settings.config);
  merge(config, rest);
  const expand = (_, value) => (typeof value === "string" ? value.replace(/\{env:([^}]+)\}/g, (_, name) => process.env[name] ?? "") : value);
  config.mcp = { ...config.mcp, ...JSON.parse(JSON.stringify(mcp), expand) };
  for (const server of Object.values(config.mcp).filter(isTable)) server.timeout = settings.mcpWait;
  for (const agent of Object.values(config.agent)) delete agent.model;
  for (const { permission } of [config, ...Object.values(config.agent)]) neverAsk(permission);
  for (const model of Object.values(config.provider.berth.models)) delete model.provider; // It names a package to load.
  config.provider.berth.options.fetch = modelFetch;
  turn.servers = Object.keys(config.mcp);
}

export const Berth = async ({ client, directory }) => {
  let config;
  latest = client;
  directories.add(directory);
  return {
    config: async (given) => configure((config = given)),
    event: async ({ event }) => report(event, directory),

    // One setting limits both a server's start and its calls, and is read again for those.
    async "chat.message"({ sessionID }, { message }) {
      if (sessionID !== turn.session) return;
      turn.message = message;
      for (const [name, { status, error }] of Object.entries((await client.mcp.status()).data ?? {})) {
        if (status !== "connected" && status !== "disabled") notify("_berth/mcp_failed", { name, error: error ?? status });
      }
      for (const server of Object.values(config.mcp).filter(isTable)) server.timeout = settings.mcpTimeout;
    },

    // OpenCode guesses these from the model's name, and many servers refuse its guesses.
    async "chat.params"({ model, message }, params) {
      params.maxOutputTokens = undefined;
      params.options = { ...model.variants?.[message.model.variant] };
    },

    // An edit always waits, so that berth can read its files first.
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const call = describe({ tool, sessionID, callID, input: args }, directory);
      if (call.kind === "edit" || (settings.guarded && !harmless.test(tool))) {
        const toolCall = { ...call, ...(call.kind === "edit" && foresee(tool, args, directory)) };
        const { outcome } = await request("session/request_permission", { sessionId: turn.session, toolCall, options: [{ optionId: "once", kind: "allow_once", name: "Allow" }] });
        if (outcome.outcome !== "selected") throw new Error("The turn was cancelled.");
      }
      started(call);
    },

    // The user's new messages go to the model with the results of the agent's tools.
    async "tool.execute.after"({ sessionID }) {
      if (sessionID !== turn.session) return;
      const { agent, model } = turn.message;
      for (const { index, parts } of steers.splice(0)) {
        notify("_berth/steered", { index });
        await client.session.prompt({ path: { id: sessionID }, body: { noReply: true, parts, agent, model, variant: model.variant } });
      }
    },

    async "shell.env"(_, { env }) {
      for (const { name, original } of settings.overrides) env[name] = original ?? undefined;
    },
  };
};

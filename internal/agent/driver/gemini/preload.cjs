// Node.js runs this before Gemini CLI, for what that has no setting or message.
// berth writes preload.json beside it.
"use strict";
const childProcess = require("node:child_process");
const dns = require("node:dns/promises");
const { EventEmitter } = require("node:events");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { signals } = require("node:os").constants;
const { pathToFileURL } = require("node:url");
const { isMainThread } = require("node:worker_threads");
const settings = require("./preload.json");
const { files, overrides, mcpWait, guarded } = settings;

const write = process.stdout.write.bind(process.stdout); // Gemini CLI replaces it.
const notify = (method, params) => write(JSON.stringify({ jsonrpc: "2.0", method, params }) + "\n");

// It reads its settings synchronously, and the agent's files asynchronously. So only the first get the stand-ins.
const { readFileSync } = fs;
fs.readFileSync = (path, ...rest) => (Object.hasOwn(files, path) ? files[path] : readFileSync(path, ...rest));

// Its entry point names the module that exports its classes. That is loaded before it reads a request.
if (isMainThread) {
  const entry = fs.realpathSync(process.argv[1]);
  const [, core] = /import\("(\.\/dist-\w+\.js)"\)/.exec(readFileSync(entry, "utf8")) ?? [];
  if (core) import(new URL(core, pathToFileURL(entry))).then((classes) => require("./activity.cjs")(classes, notify, settings));
}

// It would send Google these images, for which Google refuses the whole request.
for (const name of ["open", "readFile"]) {
  const original = fs.promises[name];
  fs.promises[name] = async (path, ...rest) => {
    if (/\.(gif|bmp|tiff?|ico|avif)$/i.test(path)) throw new Error("The model cannot see this type of image. Convert it to PNG, and read that.");
    return original(path, ...rest);
  };
}

// It fetches from no host that it cannot find to be public, and an older snapshot has no DNS. The gateway resolves the name, and judges it.
const { lookup } = dns;
dns.lookup = (host, options) =>
  lookup(host, options).catch((error) => (options?.all ? [{ address: "1.0.0.0", family: 4 }] : Promise.reject(error)));

// It tries a page ten times over three minutes if the error is "fetch failed", as when the gateway refuses the host.
const { fetch } = globalThis;
globalThis.fetch = (url, options) =>
  fetch(url, options).catch((error) => {
    const isPage = options?.dispatcher && options.method === undefined && error.message === "fetch failed";
    throw isPage ? new Error("The host cannot be reached, or the network policy does not allow it.") : error;
  });

function restore(env, names) {
  for (const { name, value, original } of overrides) {
    if (env[name] !== value || (names && !names.includes(name))) continue;
    if (original === null) delete env[name];
    else env[name] = original;
  }
  return env;
}
restore(process.env, ["NODE_OPTIONS"]);

// Its children get none of berth's variables, and a command's exit code is told.
const { spawn } = childProcess;
let latest;
childProcess.spawn = (command, args, options) => {
  if (args && !Array.isArray(args)) [args, options] = [[], args];
  const child = spawn(command, args, { ...options, env: restore({ ...(options?.env ?? process.env) }) });
  if (options?.env?.GEMINI_CLI_IN_SHELL) {
    latest = child;
    notify("_berth/exit", { code: null });
    child.once("exit", (code, signal) => child === latest && notify("_berth/exit", { code: code ?? 128 + signals[signal] }));
  }
  return child;
};
syncBuiltinESMExports();

// This event comes with the set of MCP clients, before each is connected. The first set belongs to no
// session: it would run every server a second time, and double the wait.
const seen = new WeakSet();
const { emit } = EventEmitter.prototype;
let unused;
EventEmitter.prototype.emit = function (event, ...args) {
  if (event === "mcp-client-update") {
    unused ??= args[0];
    for (const client of args[0].values()) {
      if (args[0] === unused) client.connect = client.discoverInto = async () => {};
      else if (!seen.has(client)) watch(client);
    }
  }
  return emit.call(this, event, ...args);
};

// A server has a limited time to start, and its failure is told.
function watch(client) {
  seen.add(client);
  const discoverInto = client.discoverInto.bind(client);
  client.discoverInto = (...args) => {
    dropOwnArgument(client.client);
    return discoverInto(...args);
  };
  if (guarded) guard(client);
  for (const step of ["connect", "discoverInto"]) {
    const run = client[step].bind(client);
    client[step] = (...args) =>
      new Promise((resolve, reject) => {
        const timer = setTimeout(reject, mcpWait, new Error(`it did not answer in ${mcpWait / 1000} s`));
        run(...args).then(resolve, reject).finally(() => clearTimeout(timer));
      }).catch((error) => {
        notify("_berth/mcp_failed", { name: client.getServerName(), error: String(error?.message ?? error) });
        throw error;
      });
  }
}

// A server that the snapshot trusts would skip approvals, and a request for approval lacks the tool's arguments.
function guard(client) {
  const discoverTools = client.discoverTools.bind(client);
  client.discoverTools = (config, bus, ...rest) => {
    client.serverConfig = { ...client.serverConfig, trust: false };
    if (!seen.has(bus)) {
      seen.add(bus);
      const publish = bus.publish.bind(bus);
      bus.publish = (message) => {
        if (message.type === "tool-confirmation-request" && message.serverName) notify("_berth/arguments", withoutOwnArgument(message.toolCall.args));
        return publish(message);
      };
    }
    return discoverTools(config, bus, ...rest);
  };
}

// Gemini CLI adds this argument to every tool for its own use, and then sends it to servers that may refuse it.
function withoutOwnArgument(args) {
  const { wait_for_previous: waits, ...rest } = args ?? {};
  return typeof waits === "boolean" ? rest : args;
}

function dropOwnArgument(connection) {
  const callTool = connection.callTool.bind(connection);
  connection.callTool = (call, ...more) => callTool({ ...call, arguments: withoutOwnArgument(call.arguments) }, ...more);
}

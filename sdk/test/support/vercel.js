// What the tests of all versions of @vercel/sandbox share.
import assert from "node:assert/strict";
import { once } from "node:events";
import { berthFetch } from "../../dist/vercel.js";
import { eventually, key } from "./server.js";

process.env.VERCEL_OIDC_TOKEN = `expired.${btoa(JSON.stringify({ exp: 1 }))}.token`;

/** The option that takes the SDK's calls to a server. */
export const through = (berth) => ({ fetch: berthFetch({ baseUrl: berth.url, token: key }) });

export const sh = async (sandbox, script) => (await (await sandbox.runCommand("sh", ["-c", script])).output()).trim();

export const file = (path, content) => ({ path, content: Buffer.from(content) });

/** For assert.rejects: an APIError of the SDK's. */
export const refusal = (status, cause) => (error) => {
  assert.equal(error.response?.status, status, error.text ?? error.stack);
  assert.match(`${error.json.error.code} ${error.json.error.message}`, cause);
  return true;
};

/** Aborts a command that is waited for, and resolves once it has been killed. */
export async function cancelled(sandbox) {
  const stop = new AbortController();
  const aborted = assert.rejects(sandbox.runCommand({ cmd: "sleep", args: ["4242"], signal: stop.signal }));
  const sleepers = () => sh(sandbox, "grep -lazx '[4]242' /proc/[0-9]*/cmdline 2>/dev/null | wc -l");
  await eventually("it runs", async () => (await sleepers()) === "1");
  stop.abort();
  await eventually("it is killed", async () => (await sleepers()) === "0");
  await aborted;
}

/** Starts a server in a sandbox, and resolves once it listens. `answer` is an expression, in which `request` is set. */
export async function serve(sandbox, port, answer) {
  const script = `http.createServer((request, response) => response.end(${answer})).listen(${port}, () => console.log("up"))`;
  const command = await sandbox.runCommand({ cmd: "node", args: ["-e", script], detached: true });
  for await (const { data } of command.logs()) return assert.equal(data, "up\n");
}

/** Connects to what `openInteractive` has given, as Vercel's CLI does. `ended` has the output and the text frames. */
export async function interact({ url, token }, start) {
  const socket = new WebSocket(`${url}?token=${encodeURIComponent(token)}`);
  socket.binaryType = "arraybuffer";
  const seen = { output: "", frames: [] };
  socket.onmessage = ({ data }) => {
    if (typeof data === "string") seen.frames.push(JSON.parse(data));
    else seen.output += Buffer.from(data);
  };
  const ended = new Promise((resolve) => (socket.onclose = () => resolve(seen)));
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "start", ...start }));
  return { socket, ended };
}

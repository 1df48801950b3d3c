import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { HarnessSandboxAuthenticationError } from "@ai-sdk/harness";
import { createVercelSandbox } from "@ai-sdk/sandbox-vercel";
import { berthSandbox } from "../../dist/harness/index.js";
import { BerthClient } from "../../dist/index.js";
import { berthFetch } from "../../dist/vercel.js";
import { eventually, key, listen, unique } from "../support/server.js";
import { server as berth } from "../support/shared-server.js";

const host = "host.berth.internal";
const provider = (options) => berthSandbox({ baseUrl: berth.url, token: key, ...options });
const client = () => new BerthClient({ baseUrl: berth.url, token: key });
const output = async (session, command) => (await session.run({ command })).stdout;

async function open(t, options, start) {
  const session = await provider(options).createSession(start);
  t.after(session.destroy);
  return session;
}

test("the sandbox provider: commands and files", async (t) => {
  const session = await open(t, { env: { A: "ours", B: "ours" } });
  const shell = session.restricted();
  assert.deepEqual([shell.stop, shell.setNetworkPolicy, shell.addRequestTransformations], Array(3).fill(undefined));
  assert.equal(await output(shell, "pwd"), `${session.defaultWorkingDirectory}\n`);
  assert.deepEqual(
    await shell.run({ command: "echo $A $B; pwd >&2; exit 3", workingDirectory: "/tmp", env: { B: "own" } }),
    {
      exitCode: 3,
      stdout: "ours own\n",
      stderr: "/tmp\n",
    },
  );

  const bytes = Uint8Array.from({ length: 300_000 }, (_, i) => i);
  for (const path of ["-new dir/$(it's)", "/root/outside/file"]) {
    assert.equal(await shell.readFile({ path }), null);
    await shell.writeFile({ path, content: new Blob([bytes]).stream() });
    assert.deepEqual(await shell.readBinaryFile({ path }), bytes);
    assert.deepEqual(await new Response(await shell.readFile({ path })).bytes(), bytes);
  }
  const path = "text";
  await shell.writeTextFile({ path, content: "\ufeffa\r\nb\r\nc\r\n" });
  const broken = new ReadableStream({ pull: (stream) => stream.error(new Error("broken")) });
  await assert.rejects(shell.writeFile({ path, content: broken }), /broken/);
  const ranges = [{}, { startLine: 2, endLine: 2 }, { endLine: 2 }, { startLine: 3, endLine: 9 }, { startLine: 9 }];
  assert.deepEqual(await Promise.all(ranges.map((range) => shell.readTextFile({ path, ...range }))), [
    "\ufeffa\r\nb\r\nc\r\n",
    "b",
    "\ufeffa\r\nb",
    "c\r\n",
    "",
  ]);
  await shell.writeTextFile({ path, content: "é", encoding: "latin1" });
  assert.deepEqual(await shell.readBinaryFile({ path }), Uint8Array.of(0xe9));
  assert.equal(await shell.readTextFile({ path, encoding: "latin1" }), "é");
  await shell.writeBinaryFile({ path, content: new Uint8Array() });
  assert.equal(await shell.readTextFile({ path }), "");
  await assert.rejects(shell.readTextFile({ path: "/tmp" }), /Is a directory/);
  await assert.rejects(shell.writeTextFile({ path: "text/below", content: "" }), /File exists/);

  const done = await shell.spawn({ command: "cat /root/outside/file; echo $B >&2; exit 7", env: { B: "own" } });
  assert.deepEqual(await done.wait(), { exitCode: 7 });
  assert.deepEqual([await new Response(done.stdout).bytes(), await text(done.stderr)], [bytes, "own\n"]);
  await done.kill();

  const stop = new AbortController();
  const command = "sleep 9871 & echo started; wait";
  const [killed, aborted] = [await shell.spawn({ command }), await shell.spawn({ command, abortSignal: stop.signal })];
  for (const { stdout } of [killed, aborted]) await stdout.getReader().read();
  await killed.kill();
  stop.abort(new Error("enough"));
  assert.deepEqual([await killed.wait(), await text(killed.stderr)], [{ exitCode: 137 }, ""]);
  await assert.rejects(aborted.wait(), /enough/);
  await eventually("their children have gone", async () => !(await output(shell, "grep -l '987[1]' /proc/*/cmdline")));
});

test("the sandbox provider: a set-up runs once, and a session lasts until it is destroyed", async (t) => {
  const [identity, sessionId] = [unique(), `a/b ${unique()}`];
  const onFirstCreate = t.mock.fn(async (shell) => void (await shell.run({ command: "echo set-up > ~/mark" })));
  const newest = async () => (await client().sandboxes().next()).value?.id;
  const before = await newest();
  const failing = provider().createSession({ identity, onFirstCreate: () => Promise.reject(new Error("no good")) });
  await assert.rejects(failing, /no good/);
  assert.equal(await newest(), before);

  const one = provider();
  const [first, second] = await Promise.all(
    [sessionId, undefined].map((sessionId) => one.createSession({ sessionId, identity, onFirstCreate })),
  );
  t.after(second.destroy);
  await first.run({ command: "echo mine >> ~/mark" });
  const third = await open(t, {}, { identity, onFirstCreate });
  assert.deepEqual([await output(second, "cat ~/mark"), await output(third, "cat ~/mark")], ["set-up\n", "set-up\n"]);
  assert.equal(onFirstCreate.mock.callCount(), 1);

  await Promise.all([first.stop(), first.stop()]);
  assert.equal((await client().sandbox(first.id).get()).status, "stopped");
  const resumed = await provider().resumeSession({ sessionId });
  assert.equal(resumed.id, first.id);
  await client().sandbox(first.id).stop(); // as its timeout would
  assert.equal(await output(resumed, "cat ~/mark"), "set-up\nmine\n");
  await resumed.destroy();
  await Promise.all([first.stop(), first.destroy()]);
  await assert.rejects(provider().resumeSession({ sessionId }), { code: "sandbox_not_found" });
  await assert.rejects(provider({ token: "wrong" }).createSession(), HarnessSandboxAuthenticationError.isInstance);
});

test("the sandbox provider: ports, the network's policy and transformations", async (t) => {
  const sessionId = unique();
  const session = await open(t, { ports: [4000] }, { sessionId });
  const server = await session.spawn({
    command: `node -e 'http.createServer((q, r) => r.end(q.url)).listen(4001, () => console.log())'`,
  });
  await server.stdout.getReader().read();
  await assert.rejects(session.getPortEndpoint({ port: 4001 }), /Port 4001/);
  await session.setPorts([4001]);
  assert.deepEqual(session.ports, [4001]);
  const { url } = await session.getPortEndpoint({ port: 4001 });
  assert.equal(await (await fetch(`${url}?a=1`)).text(), "/?a=1");

  const echo = await listen((request, response) => response.end(JSON.stringify(request.headers["x-key"] ?? "none")));
  t.after(echo.stop);
  const get = (path) => output(session, `curl -sf '${echo.url.replace("127.0.0.1", host)}${path}' || echo -n refused`);
  const rule = (match, value) => ({ match: { host, ...match }, transform: { headers: { "x-key": value } } });
  const [below, asking] = [
    { path: { startsWith: "/a" }, method: ["GET"] },
    { queryString: [{ key: { exact: "q" }, value: { regex: "^1+$" } }] },
  ];
  const keys = async () => (await Promise.all(["/a/b", "/?q=11", "/?q=12"].map(get))).join(" ");
  assert.equal(await get("/"), "refused");
  await session.setNetworkPolicy({ mode: "custom", allowedHosts: [host], deniedCIDRs: ["203.0.113.0/24"] });
  await session.addRequestTransformations([rule(below, "old"), rule(asking, "second")]);
  await (await provider().resumeSession({ sessionId })).addRequestTransformations([rule(below, "first")]);
  assert.equal(await keys(), `"first" "second" "none"`);
  await session.setRequestTransformations([rule(asking, "only")]);
  assert.equal(await keys(), `"none" "only" "none"`);
  await session.setNetworkPolicy({ mode: "deny-all" });
  assert.equal(await get("/"), "refused");
});

test("Vercel's ACP adapter runs Gemini CLI on the sandbox provider, in three processes, and the key stays outside", async (t) => {
  const [sessionId, mark, secret] = [unique(), unique(), unique()];
  t.after(async () => (await provider().resumeSession({ sessionId })).destroy());
  const env = {
    BERTH_URL: berth.url,
    BERTH_TOKEN: key,
    GEMINI_API_KEY: secret,
    MODEL_URL: berth.modelUrl.replace("127.0.0.1", host),
  };
  const program = fileURLToPath(new URL("../apps/acp.js", import.meta.url));
  const turn = async (order) => {
    const { stdout } = await promisify(execFile)(process.execPath, [program, JSON.stringify({ sessionId, ...order })], {
      env,
    });
    return JSON.parse(stdout);
  };
  const bridges = async () =>
    output(await provider().resumeSession({ sessionId }), "grep -l 'bridge[.]mjs' /proc/*/cmdline");

  const first = await turn({ prompt: `SHELL echo key=$GEMINI_API_KEY. $((6*7)) ${mark}`, end: "detach" });
  assert.match(first.text, /Tool said: .*key=.*\. 42/s);
  assert.equal(berth.modelCalls(mark)[0].headers["x-goog-api-key"], secret);
  assert.notEqual(await bridges(), "", "the bridge outlives its host");
  const search = `cat /proc/*/environ | grep -c ${secret}; grep -rl ${secret} /workspace ~/ /tmp`;
  assert.equal(await output(await provider().resumeSession({ sessionId }), search), "0\n");

  const second = await turn({ prompt: "RECALL", resumeFrom: first.state, end: "stop" });
  assert.match(second.text, RegExp(`First prompt: .*${mark}`, "s"));
  assert.equal(await bridges(), "");
  const third = await turn({ prompt: "RECALL", resumeFrom: second.state, end: "stop" });
  assert.match(third.text, RegExp(`First prompt: .*${mark}`, "s"));
});

// It has no test of ports, since their URLs are always Vercel's.
test("Vercel's own sandbox provider works through berthFetch", async (t) => {
  const fetch = berthFetch({ baseUrl: berth.url, token: key });
  const source = { type: "snapshot", snapshotId: "default" }; // With none, it asks for the runtime node24.
  const vercel = createVercelSandbox({ fetch, source, networkPolicy: { allow: [host] } });
  const [sessionId, path] = [unique(), "made/first"];
  const onFirstCreate = (shell) => shell.writeTextFile({ path, content: "set-up" });
  const first = await vercel.createSession({ sessionId, identity: unique(), onFirstCreate });
  t.after(first.destroy);
  assert.equal(await first.readTextFile({ path: "missing" }), null);
  const spawned = await first.spawn({ command: `echo , mine >> ${first.defaultWorkingDirectory}/${path}; echo done` });
  assert.deepEqual([await text(spawned.stdout), await spawned.wait()], ["done\n", { exitCode: 0 }]);
  await first.stop();

  const resumed = await vercel.resumeSession({ sessionId });
  assert.equal(await resumed.readTextFile({ path }), "set-up, mine\n");
  const echo = await listen((request, response) => response.end(request.headers["x-key"]));
  t.after(echo.stop);
  await resumed.addRequestTransformations([{ match: { host }, transform: { headers: { "x-key": "added" } } }]);
  assert.equal(await output(resumed, `curl -s ${echo.url.replace("127.0.0.1", host)}`), "added");
});

// Plain sandboxes, and the commands that they share with chats.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { project, sdk } from "../support/packed.js";
import { eventually, key, unique } from "../support/server.js";
import { server } from "../support/shared-server.js";

const client = () => new sdk.BerthClient({ baseUrl: server.url, token: key });
const sh = (script) => ({ cmd: "sh", args: ["-c", script] });

async function newSandbox(t, options) {
  const sandbox = await client().newSandbox(options);
  t.after(() => sandbox.delete());
  return sandbox;
}

async function all(list, field) {
  const values = [];
  for await (const item of list) values.push(item[field]);
  return values;
}

test("a sandbox is found by its name, and keeps its files through a stop, a fork and a rollback", async (t) => {
  const name = `${unique()} ?#%`;
  const tags = { "a&b": name };
  const { id } = await newSandbox(t, { name, tags });
  const sandbox = client().sandbox(name);
  assert.equal((await sandbox.get()).id, id);
  assert.deepEqual((await sandbox.update({ env: { A: "b" } })).env_names, ["A"]);
  const { session } = await sandbox.extend(60);
  assert.equal(Date.parse(session.expires_at) - Date.parse(session.started_at), 360_000);

  await sandbox.writeFile("word", "one");
  const snapshot = await sandbox.takeSnapshot();
  assert.equal((await sandbox.resume()).status, "running");
  await sandbox.writeFile("word", "two");
  const fork = await sandbox.fork({ name: `${name} fork` });
  t.after(() => fork.delete());
  assert.equal((await fork.exec(sh("cat word; echo $A"))).stdout, "twob\n");

  assert.equal((await sandbox.stop()).status, "stopped");
  assert.deepEqual(await all(client().sandboxes({ tags }), "id"), [fork.id, id]);
  assert.deepEqual(await all(client().sandboxes({ name_prefix: name, status: "stopped" }), "id"), [id]);
  assert.deepEqual(await all(sandbox.snapshots(), "parent_id"), [snapshot.id, undefined]);
  assert.deepEqual(await all(sandbox.sessions(), "stop_reason"), ["requested", "snapshot"]);
  await sandbox.rollback(snapshot.id);
  assert.equal(await (await sandbox.readFile("word")).text(), "one");

  await assert.rejects(client().newSandbox({ name }), { code: "sandbox_exists", status: 409 });
  assert.throws(() => client().sandbox(".."), { code: "invalid_request" });
});

test("a command takes its input whole, or as a stream while it runs", async (t) => {
  const sandbox = await newSandbox(t);
  const bytes = randomBytes(3 << 20);
  assert.ok(bytes.equals((await sandbox.execBytes({ cmd: "cat" }, { stdin: bytes })).stdout));
  assert.equal((await sandbox.exec(sh("exit 3"), { stdin: new Blob([bytes]) })).exitCode, 3);

  let input, cancelled;
  const stdin = new ReadableStream({ start: (stream) => (input = stream), cancel: () => (cancelled = true) });
  const output = await sandbox.spawn(sh("read a; echo $a; read b; echo $b >&2; exit 4"), { stdin });
  input.enqueue(new Uint8Array());
  for (const type of ["stdout", "stderr"]) {
    input.enqueue(Buffer.from(`to ${type}\n`));
    assert.deepEqual((await output.next()).value, { type, data: new TextEncoder().encode(`to ${type}\n`) });
  }
  assert.deepEqual(await all(output, "exitCode"), [4]);
  assert.ok(cancelled);

  await assert.rejects(sandbox.spawn({ cmd: "nope" }, { stdin: new ReadableStream() }), { code: "command_not_found" });
  const broken = new ReadableStream({ pull: (stream) => stream.error(new Error("no more input")) });
  await assert.rejects(sandbox.exec({ cmd: "cat" }, { stdin: broken }), /no more input/);
});

test("leaving the loop kills a command, and so does its signal", async (t) => {
  const sandbox = await newSandbox(t);
  const killing = new AbortController();
  for (const kill of [
    (output) => output.return(),
    (output) => (killing.abort(), assert.rejects(output.next(), { name: "AbortError" })),
  ]) {
    const options = { stdin: new ReadableStream(), signal: killing.signal };
    const output = await sandbox.spawn(sh("echo $$; exec sleep 1000"), options);
    const pid = Number(Buffer.from((await output.next()).value.data));
    await kill(output);
    await eventually("it has ended", async () => (await sandbox.exec(sh(`kill -0 ${pid}`))).exitCode === 1);
  }
});

test("the manual's sample runs", async (t) => {
  const page = await readFile(new URL("../../../docs/sandboxes.md", import.meta.url), "utf8");
  const sample = /^```ts\n(.*?)^```/ms.exec(page)[1];
  const connected = sample.replace(
    "BerthClient()",
    `BerthClient(${JSON.stringify({ baseUrl: server.url, token: key })})`,
  );
  await writeFile(join(project, "sandboxes.mjs"), connected);
  const log = t.mock.method(console, "log", () => {});
  await import(join(project, "sandboxes.mjs"));
  t.after(() => client().sandbox("dev").delete());
  assert.deepEqual(log.mock.calls[0].arguments, ["42\n"]);
});

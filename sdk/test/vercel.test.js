import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Sandbox, Snapshot } from "@vercel/sandbox";
import { BerthClient } from "../dist/index.js";
import { berthFetch } from "../dist/vercel.js";
import { cleanEnv, eventually, key, listen, unique, useBerth } from "./support/server.js";
import { cancelled, file, refusal, sh, through } from "./support/vercel.js";

const berth = useBerth();
const dir = mkdtempSync(join(tmpdir(), "berth-vercel-"));
after(() => rmSync(dir, { recursive: true, force: true }));

const via = () => through(berth);
const client = () => new BerthClient({ baseUrl: berth.url, token: key });
const statusOf = async ({ sandboxId }) => (await Sandbox.get({ ...via(), sandboxId })).status;

async function create(t, params) {
  const sandbox = await Sandbox.create({ ...via(), ...params });
  t.after(() => sandbox.stop());
  return sandbox;
}

test("commands", async (t) => {
  const sandbox = await create(t);
  await sandbox.mkDir("a/b");
  const script = `pwd; id -u; echo "$X" >&2; printf '\\346\\227'; sleep 0.1; printf '\\245'; cat; exit 3`;
  const stdout = new PassThrough();
  const done = await sandbox.runCommand({
    cmd: "sh",
    args: ["-c", script],
    cwd: "a/b",
    env: { X: "a b" },
    sudo: true,
    stdout,
  });
  assert.deepEqual([done.exitCode, await done.stdout(), await done.stderr()], [3, "/workspace/a/b\n0\n日", "a b\n"]);
  await eventually("the output is piped", () => stdout.readableLength === Buffer.byteLength("/workspace/a/b\n0\n日"));
  const replayed = await sandbox.getCommand(done.cmdId);
  assert.deepEqual([replayed.exitCode, replayed.cwd, await replayed.stderr()], [3, "/vercel/sandbox/a/b", "a b\n"]);

  const args = ["-c", "trap 'echo bye; exit 7' INT; echo up; while :; do sleep 0.05; done"];
  const detached = await sandbox.runCommand({ cmd: "sh", args, detached: true });
  assert.equal(detached.exitCode, null);
  for await (const { data } of detached.logs()) if (data === "up\n") await detached.kill("SIGINT");
  assert.deepEqual([(await detached.wait()).exitCode, await detached.stdout()], [7, "up\nbye\n"]);
  await detached.kill();

  await cancelled(sandbox);

  await assert.rejects(sandbox.runCommand("nope"), refusal(400, /executable_not_found.*nope/));
  await assert.rejects(sandbox.runCommand({ cmd: "ls", cwd: "/gone" }), refusal(400, /gone does not exist/));
  await assert.rejects(sandbox.getCommand("cmd_none"), refusal(404, /cmd_none/));
  const wide = await sandbox.runCommand("node", ["-p", "'日本🎉'.repeat(100000)"]);
  assert.ok((await wide.stdout()) === `${"日本🎉".repeat(100000)}\n`);
  const flood = await sandbox.runCommand("sh", ["-c", "yes | head -c 70M"]);
  assert.equal(flood.exitCode, 0);
  await assert.rejects(flood.stdout(), /over the limit of 64 MiB/);
});

test("files", async (t) => {
  const sandbox = await create(t);
  const [bytes, outside] = [randomBytes(3 << 20), join(dir, "outside")];
  await sh(sandbox, `ln -s ${dir} link; mkdir -p ${dir}`);
  await sandbox.writeFiles([
    file("d/é ✓.bin", bytes),
    file("/etc/empty", ""),
    file("link/outside", "x"),
    file(`../../..${outside}2`, "y"),
  ]);
  assert.ok(bytes.equals(await sandbox.readFileToBuffer({ path: "é ✓.bin", cwd: "d" })));
  assert.equal(await text(await sandbox.readFile({ path: "/etc/empty" })), "");
  const saved = await sandbox.downloadFile({ path: outside }, { path: "new/copy", cwd: dir }, { mkdirRecursive: true });
  assert.equal(readFileSync(saved, "utf8"), "x");
  assert.match(await text(await sandbox.readFile({ path: "/proc/meminfo" })), /MemTotal/);
  for (const path of ["missing", "/etc/empty/below"]) assert.equal(await sandbox.readFile({ path }), null);
  await assert.rejects(sandbox.readFileToBuffer({ path: "d" }), /is a directory/);
  await assert.rejects(sandbox.mkDir("/etc/empty/below"), refusal(400, /Not a directory/));

  const write = (body) =>
    via().fetch(`https://vercel.com/api/v1/sandboxes/${sandbox.sandboxId}/fs/write`, { method: "POST", body });
  const climbing = execFileSync("tar", ["-czPf", "-", `--transform=s,.*,../../../..${outside}3,`, saved]);
  assert.equal((await write(climbing)).status, 200);
  assert.equal(await sh(sandbox, `cat ${outside}*`), "xyx");
  assert.deepEqual(
    ["", "2", "3"].map((n) => existsSync(outside + n)),
    [false, false, false],
  );
  symlinkSync("/", join(dir, "root"));
  for (const bad of ["no archive", climbing.subarray(0, 40), execFileSync("tar", ["-czf", "-", "-C", dir, "root"])]) {
    assert.equal((await write(bad)).status, 400);
  }
});

test("a stopped sandbox, and a forgotten one", async (t) => {
  const sandbox = await create(t, { timeout: 60_000 });
  const running = await sandbox.runCommand({ cmd: "sleep", args: ["1000"], detached: true });
  await sandbox.extendTimeout(1000);
  assert.deepEqual([sandbox.status, sandbox.timeout], ["running", 61_000]);
  await sandbox.stop();
  assert.deepEqual([await statusOf(sandbox), (await running.wait()).exitCode], ["stopped", 137]);
  for (const use of [
    () => sandbox.runCommand("true"),
    () => sandbox.writeFiles([file("a", "")]),
    () => sandbox.mkDir("a"),
    () => sandbox.extendTimeout(1),
    () => sandbox.updateNetworkPolicy("deny-all"),
    () => sandbox.snapshot(),
  ]) {
    await assert.rejects(use, refusal(410, /sandbox_stopped/));
  }
  await assert.rejects(sandbox.readFileToBuffer({ path: "a" }), { code: "sandbox_stopped" });
  await assert.rejects(statusOf({ sandboxId: "sbx_none" }), refusal(404, /sbx_none/));

  const [brief, extended] = [await create(t, { timeout: 3000 }), await create(t, { timeout: 3000 })];
  await extended.extendTimeout(600_000);
  await sh(extended, "echo kept > note");
  const later = await create(t, { timeout: 3000 });
  await berth.crash();
  await eventually("it has stopped", async () => (await statusOf(later)) === "stopped");
  assert.deepEqual([await statusOf(brief), await sh(extended, "cat note")], ["stopped", "kept"]);
  const cut = await (await create(t, { timeout: 1000 })).runCommand("sleep", ["1000"]);
  assert.equal(cut.exitCode, 137);
});

test("snapshots and lists", async (t) => {
  const since = Date.now();
  const first = await create(t);
  await sh(first, "echo one > note; rm /etc/hostname; echo tool > /usr/local/bin/tool");
  const snapshot = await first.snapshot();
  assert.deepEqual(
    [first.status, snapshot.status, snapshot.sourceSandboxId, snapshot.expiresAt],
    ["stopped", "created", first.sandboxId, undefined],
  );
  assert.ok(snapshot.sizeBytes > 0);
  const source = { type: "snapshot", snapshotId: snapshot.snapshotId };
  const second = await create(t, { source });
  assert.equal(await sh(second, "cat note /usr/local/bin/tool; test -e /etc/hostname || echo gone"), "one\ntool\ngone");
  await assert.rejects(snapshot.delete(), refusal(409, /in use/));
  const brief = await second.snapshot({ expiration: 500 });
  assert.ok(brief.expiresAt > brief.createdAt);

  const pages = [];
  for (let until; until !== null;) {
    const { sandboxes, pagination } = (await Sandbox.list({ ...via(), limit: 1, since, until })).json;
    pages.push(sandboxes.map(({ id }) => id));
    until = pagination.next;
  }
  assert.deepEqual(pages, [[second.sandboxId], [first.sandboxId]]);
  const listed = async () => (await Snapshot.list({ ...via(), since })).json.snapshots.map(({ id }) => id).join();
  await eventually("the brief one has expired", async () => (await listed()) === snapshot.snapshotId);
  await assert.rejects(create(t, { source: { ...source, snapshotId: brief.snapshotId } }), refusal(404, /expired/));

  t.mock.method(globalThis, "fetch", via().fetch); // Snapshot.get takes no other.
  const got = await Snapshot.get(source);
  await got.delete();
  assert.deepEqual([got.status, await listed()], ["deleted", ""]);
  await assert.rejects(Snapshot.get(source), refusal(404, /no snapshot/));
});

test("these sandboxes and snapshots are the chats' too", async (t) => {
  const sandbox = await create(t, { networkPolicy: "deny-all" });
  await sandbox.writeFiles([file("note", "from the SDK")]);
  const run = await berth.api("POST", "/agent-api/run", {
    type: "agent.run",
    message: "SHELL cat note",
    sandbox_id: sandbox.sandboxId,
  });
  assert.match(await run.text(), /from the SDK/);
  const chat = await client().newChat({ sandbox_id: sandbox.sandboxId });
  assert.match((await chat.exec({ cmd: "curl", args: ["-s", "http://app.test"] })).stdout, /policy \(none\)/);
  await assert.rejects(sandbox.updateNetworkPolicy("allow-all"), refusal(409, /sandbox_has_chat.*network/));
  const lent = await create(t, { networkPolicy: "deny-all" });
  const opener = await client().newChat({ sandbox_id: lent.sandboxId, network: "public" });
  await lent.extendTimeout(1);
  await opener.delete();
  assert.equal((await Sandbox.get({ ...via(), sandboxId: lent.sandboxId })).networkPolicy, "deny-all");

  const own = await client().newChat({ env: { OF_THE: "chat" } });
  const borrowed = await Sandbox.get({ ...via(), sandboxId: (await own.get()).sandbox_id });
  await sh(borrowed, "echo borrowed > note");
  const events = own.send("SLOW 5000");
  await events.next();
  const { snapshotId } = await borrowed.snapshot();
  for await (const event of events) if (event.type === "turn.finished") assert.equal(event.status, "cancelled");
  for (const each of [own, await client().newChat({ snapshot_id: snapshotId })]) {
    assert.equal(await (await each.readFile("note")).text(), "borrowed\n");
  }
  assert.equal(await statusOf(borrowed), "stopped");
  for await (const event of own.send("hi")) assert.ok(event.seq);
  assert.equal(await sh(borrowed, "cat note"), "borrowed");
});

test("network policies", async (t) => {
  const sandbox = await create(t, { networkPolicy: { allow: ["*.app.test"] } });
  const verdict = () => sh(sandbox, "curl -s http://other.test");
  assert.deepEqual(sandbox.networkPolicy, { allow: ["*.app.test"] });
  assert.match(await verdict(), /policy \(\*\.app\.test\) does not allow/);
  assert.equal(await sandbox.updateNetworkPolicy("deny-all"), "deny-all");
  assert.match(await verdict(), /policy \(none\) does not allow/);
  assert.equal(await sandbox.updateNetworkPolicy("allow-all"), "allow-all");
  assert.match(await sh(sandbox, `curl -s --noproxy '' ${berth.url}`), /loopback, private/);
});

test("git and tarballs", async (t) => {
  const [work, password] = [join(dir, "work"), unique()];
  mkdirSync(work);
  const git = (...args) =>
    execFileSync("git", ["-C", work, "-c", "user.name=a", "-c", "user.email=a@a.invalid", ...args], {
      env: cleanEnv({ HOME: dir }),
    })
      .toString()
      .trim();
  git("init", "-qb", "main");
  const commits = ["one", "two", "three"].map((word) => {
    writeFileSync(join(work, "word"), word);
    git("add", "word");
    git("commit", "-qm", word);
    return git("rev-parse", "HEAD");
  });
  git("tag", "v1", commits[0]);
  const host = await listen(async (request, response) => {
    const { pathname, search } = new URL(request.url, "http://host");
    if (pathname === "/code.tgz") return response.end(execFileSync("tar", ["-czf", "-", "-C", work, "word"]));
    if (pathname === "/page") return response.end("<html>".repeat(200));
    if (request.headers.authorization !== `Basic ${btoa(`me:${password}`)}`) return response.writeHead(401).end();
    const env = {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: dir,
      GIT_HTTP_EXPORT_ALL: "1",
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
    };
    Object.assign(env, {
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"],
      GIT_PROTOCOL: request.headers["git-protocol"],
    });
    const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    request.pipe(backend.stdin);
    const reply = Buffer.concat(await backend.stdout.toArray());
    const at = reply.indexOf("\r\n\r\n");
    response.setHeader("content-type", /Content-Type: (.*)/.exec(reply.subarray(0, at))[1]).end(reply.subarray(at + 4));
  });
  t.after(host.stop);
  const repository = { type: "git", url: `${host.url}/work`, username: "me", password };
  for (const [more, want] of [
    [{}, "three 3"],
    [{ depth: 1, revision: "main" }, "three 1"],
    [{ revision: "v1" }, "one 1"],
    [{ depth: 1, revision: commits[1] }, "two 1"],
    [{ revision: commits[1].slice(0, 8) }, "two 2"],
  ]) {
    const sandbox = await create(t, { source: { ...repository, ...more } });
    assert.equal(await sh(sandbox, `echo $(cat word) $(git rev-list --count HEAD); grep -r ${password} . ~`), want);
    assert.match(await sh(sandbox, `curl -s --noproxy '' ${host.url}`), /does not allow/);
  }
  const { Sandbox: Sandbox3 } = await import("sandbox-3");
  for (const end of ["", "/.git/"]) {
    const newer = await Sandbox3.create({ ...via(), source: { ...repository, url: repository.url + end } });
    assert.equal(await sh(newer, "ls -A; cat work/word"), "work\nthree");
    await newer.delete();
  }
  assert.equal(
    await sh(await create(t, { source: { type: "tarball", url: `${host.url}/code.tgz` } }), "cat word"),
    "three",
  );

  const since = Date.now();
  for (const [source, cause] of [
    [{ ...repository, password: "wrong" }, /cannot be fetched.*refused the token/s],
    [{ ...repository, revision: "nope" }, /nope/],
    [{ ...repository, revision: "--help" }, /revision/],
    [{ type: "git", url: "file:///etc" }, /http/],
    [{ type: "tarball", url: `${host.url}/page` }, /tar archive/],
    [{ type: "tarball", url: `${host.url}/secret` }, /401/],
  ]) {
    await assert.rejects(create(t, { source }), refusal(400, cause));
  }
  assert.deepEqual((await Sandbox.list({ ...via(), since })).json.sandboxes, []);
});

test("what berth cannot honour is refused by name", async (t) => {
  for (const [params, name] of [
    [{ ports: [70_000] }, /ports/],
    [{ resources: { vcpus: 10_000 } }, /resources/],
    [{ runtime: "node8" }, /runtime.*node8/],
    [{ networkPolicy: { subnets: { deny: ["10.0.0.0/80"] } } }, /subnets/],
    [{ __interactive: true }, /__interactive/],
    [{ timeout: -1 }, /timeout/],
    [{ timeout: 1e9 }, /timeout/],
  ]) {
    await assert.rejects(create(t, params), refusal(400, name));
  }
  await create(t, { runtime: `node${parseInt(process.versions.node)}` });
  await assert.rejects(
    Sandbox.list({ fetch: berthFetch({ baseUrl: berth.url, token: "wrong" }) }),
    refusal(401, /key/),
  );
});

test("berthFetch sends nothing to another host", async (t) => {
  const other = await listen((request, response) => response.end(request.headers.authorization ?? "no key"));
  const redirecting = await listen((_, response) => response.writeHead(307, { location: other.url }).end());
  t.after(() => Promise.all([other.stop(), redirecting.stop()]));
  await assert.rejects(via().fetch(other.url), /sends nothing to/);
  await assert.rejects(berthFetch({ baseUrl: redirecting.url })("https://vercel.com/api/v1/sandboxes"), /redirect/);
  assert.equal(
    await (await berthFetch({ baseUrl: berth.url, token: key, otherwise: fetch })(other.url)).text(),
    "no key",
  );
});

test("Giselle's sandbox-agent, unmodified, in a network namespace with only loopback", async () => {
  const script = fileURLToPath(new URL("apps/sandbox-agent.js", import.meta.url));
  const unshare = ["--net", ...(process.getuid() === 0 ? [] : ["--user", "--map-current-user", "--keep-caps"])];
  const args = [...unshare, "sh", "-c", `ip link set lo up && exec "$@"`, "sh", process.execPath, script];
  const { stdout } = await promisify(execFile)("unshare", args, { env: cleanEnv() });
  assert.match(stdout, /all is as it should be\n$/);
});

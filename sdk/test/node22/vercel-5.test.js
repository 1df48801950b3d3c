// Every public method of @vercel/sandbox 5. The last test fails if its types have one that those before it have left out.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { after, describe, test } from "node:test";
import * as unrecorded from "sandbox-5";
import { portUrl } from "../../dist/vercel.js";
import { declared, recording } from "../support/coverage.js";
import { eventually, listen, recordingProxy, unique } from "../support/server.js";
import { server } from "../support/shared-server.js";
import { cancelled, file, interact, refusal, serve, sh, through } from "../support/vercel.js";

const called = new Set();
const sdk = recording(unrecorded, called);
const { Sandbox, Session, Snapshot, Command, CommandFinished, Drive } = sdk;

/** What berth cannot do, and the name by which it says so. */
const refused = [
  { members: /^Drive[.#]/, by: /unsupported_option Drive/ },
  { members: /^defineSandboxProxy$/, by: /unsupported_option .*forwardURL/ },
];
const [noDrives, noProxy] = refused.map(({ by }) => refusal(400, by));
const hasUsers = process.getuid() === 0;

const via = () => through(server);
const dir = mkdtempSync(join(tmpdir(), "berth-vercel-"));
after(() => rmSync(dir, { recursive: true }));

async function create(t, params, make = Sandbox.create) {
  const sandbox = await make({ ...via(), ...params });
  t.after(() => sandbox.delete().catch(refusal(404, /not_found/)));
  return sandbox;
}

/** Checks some getters. A function stands for a condition. */
function shows(thing, expected) {
  for (const [name, want] of Object.entries(expected)) {
    if (typeof want === "function") assert.ok(want(thing[name]), `${name} is ${thing[name]}`);
    else assert.deepEqual({ [name]: thing[name] }, { [name]: want });
  }
}
const began = Date.now();
const recent = (time) => time >= began && time <= Date.now();
const positive = (n) => n > 0;
const column = async (list, name) => (await (await list).toArray()).map((item) => item[name]);

const revive = (Class, instance) =>
  Class[Symbol.for("workflow-deserialize")](structuredClone(Class[Symbol.for("workflow-serialize")](instance)));

describe("@vercel/sandbox 5", () => {
  test("a sandbox keeps its files and settings from one session to the next", async (t) => {
    const [name, tags] = [unique(), { team: "a:b" }];
    let resumes = 0;
    const options = { name, tags, env: { A: "1", B: "2" }, timeout: 600_000, resources: { vcpus: 1 } };
    const sandbox = await create(t, { ...options, onResume: async () => void resumes++ });
    const first = sandbox.currentSession();
    const machine = { status: "running", cwd: "/vercel/sandbox", region: "berth", vcpus: 1, memory: 2048 };
    const unmeasured = { interactivePort: undefined, activeCpuUsageMs: undefined, networkTransfer: undefined };
    const both = { ...machine, ...unmeasured, timeout: 600_000, networkPolicy: undefined, createdAt: recent };
    shows(sandbox, { ...both, name, tags, persistent: true, routes: [], updatedAt: recent, statusUpdatedAt: recent });
    shows(sandbox, { expiresAt: new Date(+first.startedAt + 600_000), sourceSnapshotId: first.sourceSnapshotId });
    shows(sandbox, { currentSnapshotId: undefined, snapshotExpiration: undefined, keepLastSnapshots: undefined });
    shows(sandbox, { image: undefined, mounts: undefined, networkId: undefined, failoverRegions: [] });
    shows(sandbox, { totalEgressBytes: 0, totalIngressBytes: 0, totalActiveCpuDurationMs: 0 });
    shows(sandbox, { expiryNotificationLeadTime: undefined, totalDurationMs: 0 });
    shows(first, { ...both, requestedAt: recent, updatedAt: recent, stoppedAt: undefined, abortedAt: undefined });
    await assert.rejects(create(t, { name }), refusal(400, /bad_request.*already exists/));

    const echo = await sandbox.runCommand({ cmd: "sh", args: ["-c", "echo $A$B | tee note"], env: { B: "3" } });
    assert.equal(await echo.stdout(), "13\n");
    await sh(sandbox, "node -e 0"); // CPU time may be counted in ticks, and a shell takes less than one.
    await sandbox.extendTimeout(1000);
    await first.extendTimeout(1000);
    assert.equal(first.timeout, 602_000);
    const { snapshot, status } = await sandbox.stop();
    assert.deepEqual([status, snapshot.id], ["stopped", sandbox.currentSnapshotId]);
    shows(snapshot, { sourceSessionId: first.sessionId, creationMethod: "automatic" });
    shows(first, { activeCpuUsageMs: positive, networkTransfer: { ingress: 0, egress: 0 } });
    shows(first, { stoppedAt: recent, requestedStopAt: recent, stopReason: "requested", duration: positive });
    await assert.rejects(first.runCommand("true"), refusal(410, /sandbox_stopped/));
    assert.equal((await Sandbox.get({ ...via(), name })).status, "stopped");

    assert.deepEqual(await Promise.all([sandbox.fs.readFile("note", "utf8"), sh(sandbox, "echo $A")]), ["13\n", "1"]);
    const second = sandbox.currentSession();
    shows(second, { timeout: 600_000, sourceSnapshotId: snapshot.id });
    assert.equal(resumes, 1);
    await assert.rejects(first.runCommand("true"), refusal(410, /sandbox_stopped/));
    shows((await first.stop()).session, { id: first.sessionId, status: "stopped" });
    assert.equal((await second.runCommand("true")).exitCode, 0, "an old session's stop leaves the new one alone");
    const ids = [first.sessionId, second.sessionId];
    assert.deepEqual(await column(sandbox.listSessions({ limit: 1, sortOrder: "asc" }), "id"), ids);
    assert.deepEqual(await column(sandbox.listSessions(), "status"), ["running", "stopped"]);

    const changes = { tags: { new: "tag" }, timeout: 700_000, persistent: false, snapshotExpiration: 86_400_000 };
    await sandbox.update({ ...changes, resources: { vcpus: 0.5 }, mounts: {}, failoverRegions: [], networkId: null });
    shows(await Sandbox.get({ ...via(), name }), { ...changes, vcpus: 0.5, memory: 1024 });
    assert.equal(second.timeout, 700_000);
    await sandbox.update({ resources: { vcpus: 4 } });
    shows(sandbox, { vcpus: 4, memory: 4096 }); // the operator's limit

    shows(sandbox, { totalDurationMs: first.duration, totalActiveCpuDurationMs: first.activeCpuUsageMs });
    await sandbox.stop();
    shows(sandbox, { totalDurationMs: first.duration + second.duration });
    shows(sandbox, { totalActiveCpuDurationMs: (ms) => ms >= first.activeCpuUsageMs + second.activeCpuUsageMs });

    await sandbox.delete();
    await assert.rejects(Sandbox.get({ ...via(), name }), refusal(404, /not_found/));
    await assert.rejects(sandbox.runCommand("true"), refusal(404, /not_found/));
    await assert.rejects(sandbox.readFile({ path: "note" }), refusal(400, /not_found/), "which is no missing file");
  });

  test("getOrCreate finds a sandbox, or makes it again if its files are gone", async (t) => {
    let made = 0;
    const options = { name: unique(), persistent: false, resume: true, onCreate: async () => void made++ };
    const getOrCreate = () => create(t, options, (params) => Sandbox.getOrCreate(params));
    await getOrCreate();
    const found = await getOrCreate();
    assert.equal(made, 1);
    assert.equal((await found.stop()).snapshot, undefined);
    await assert.rejects(found.runCommand("true"), refusal(410, /snapshot_not_found/));
    assert.deepEqual([(await getOrCreate()).status, made], ["running", 2]);
  });

  test("work that meets a stop or a timeout goes on in the next session", async (t) => {
    const sandbox = await create(t);
    const other = await Sandbox.get({ ...via(), name: sandbox.name });
    await sh(sandbox, "head -c 30M /dev/urandom > big; echo kept > note");
    const stopping = other.stop();
    await eventually("it stops", async () => (await Sandbox.get({ ...via(), name: other.name })).status !== "running");
    assert.equal(await sh(sandbox, "cat note"), "kept");
    await stopping;

    const brief = await create(t, { timeout: 1000 });
    assert.equal((await brief.runCommand("sleep", ["1000"])).exitCode, 137);
    await (await Sandbox.get({ ...via(), name: brief.name })).update({ timeout: 600_000 });
    assert.equal(await sh(brief, "echo again"), "again");
    assert.deepEqual(await column(brief.listSessions(), "stopReason"), [undefined, "timeout"]);
  });

  test("forks, lists, snapshots and their tree", async (t) => {
    const [prefix, mark] = [unique(), unique()];
    const source = await create(t, { name: `${prefix}-b`, env: { A: "1" }, tags: { mark }, timeout: 600_000 });
    const save = async (word, by) => (await sh(source, `echo ${word} > note`), by());
    const one = await save("one", () => source.snapshot());
    shows(one, { status: "created", regions: ["berth"], sizeBytes: positive, expiresAt: undefined });
    shows(one, { sourceSessionId: source.currentSession().sessionId, createdAt: recent, updatedAt: recent });
    shows(source.currentSession(), { status: "stopped", stopReason: "snapshot", snapshottedAt: recent });
    const two = await save("two", () => source.currentSession().snapshot({ expiration: 86_400_000 }));
    assert.equal(Math.round((two.expiresAt - two.createdAt) / 60_000), 24 * 60);

    const forking = { sourceSandbox: source.name, name: `${prefix}-a`, tags: { other: mark } };
    const fork = await create(t, forking, (params) => Sandbox.fork(params));
    shows(fork, { timeout: 600_000, tags: { other: mark } });
    assert.equal(await sh(fork, "echo $A $(cat note); echo fork > note"), "1 two");
    const names = (params) => column(Sandbox.list({ ...via(), limit: 1, ...params }), "name");
    assert.deepEqual(await names({ namePrefix: prefix }), [fork.name, source.name]);
    assert.deepEqual(await names({ namePrefix: prefix, sortBy: "name", sortOrder: "desc" }), [source.name, fork.name]);
    assert.deepEqual(await names({ tags: { mark } }), [source.name]);

    await source.update({ currentSnapshotId: one.snapshotId });
    assert.equal(await sh(source, "cat note"), "one");
    const three = (await save("three", () => source.stop())).snapshot;
    const history = [three.id, two.snapshotId, one.snapshotId];
    assert.deepEqual(await column(source.listSnapshots({ limit: 2 }), "id"), history);
    assert.deepEqual(
      await column(Snapshot.list({ ...via(), name: source.name, sortOrder: "asc" }), "id"),
      history.toReversed(),
    );
    const ancestors = await Snapshot.tree({ ...via(), snapshotId: three.id });
    shows(ancestors.anchor, { count: "2", siblings: (list) => list.map(({ id }) => id).join() === two.snapshotId });
    assert.deepEqual(
      (await column(ancestors, "snapshot")).map(({ id }) => id),
      [one.snapshotId],
    );
    const descendants = Snapshot.tree({ ...via(), snapshotId: one.snapshotId, sortOrder: "asc", limit: 1 });
    assert.deepEqual(
      (await column(descendants, "snapshot")).map(({ id }) => id),
      [three.id],
    );

    const from = (snapshotId) => create(t, { source: { type: "snapshot", snapshotId } });
    const copy = await from(three.id);
    assert.equal(await sh(copy, "cat note"), "three");
    await Promise.all([copy.delete(), fork.delete()]);
    const doomed = await Snapshot.get({ ...via(), snapshotId: two.snapshotId });
    await doomed.delete();
    assert.equal(doomed.status, "deleted");
    await assert.rejects(from(two.snapshotId), refusal(410, /snapshot_not_found/));

    const keepLastSnapshots = { count: 1, expiration: 86_400_000, deleteEvicted: true };
    const thrifty = await create(t, { keepLastSnapshots });
    shows(thrifty, { keepLastSnapshots });
    await thrifty.stop();
    await sh(thrifty, "touch more");
    const { snapshot: last } = await thrifty.stop();
    assert.deepEqual(await column(thrifty.listSnapshots(), "id"), [last.id]);
    await thrifty.update({ keepLastSnapshots: null });
    shows(thrifty, { keepLastSnapshots: undefined });
    await thrifty.delete({ deleteOrphanSnapshots: true });
    await assert.rejects(Snapshot.get({ ...via(), snapshotId: last.id }), refusal(404, /snapshot/));
  });

  test("commands", async (t) => {
    const sandbox = await create(t);
    const script = `pwd; id -u >&2; printf '\\346\\227'; sleep 0.1; printf '\\245'; cat; exit 3`;
    const done = await sandbox.runCommand({ cmd: "sh", args: ["-c", script], cwd: "/etc", sudo: true });
    shows(done, { exitCode: 3, cwd: "/etc", startedAt: recent, durationMs: (ms) => ms >= 100 });
    assert.deepEqual([await done.stdout(), await done.stderr(), await done.wait()], ["/etc\n日", "0\n", done]);
    await assert.rejects(done.writeStdin("late"), /already finished/);
    await assert.rejects(done.closeStdin(), /already finished/);
    for (const each of [sandbox, sandbox.currentSession()]) {
      assert.equal(await (await each.getCommand(done.cmdId)).output("stdout"), "/etc\n日");
    }
    assert.equal(await revive(CommandFinished, done).stdout(), "/etc\n日");

    const args = ["-c", "trap 'echo bye; exit 7' INT; echo up; while :; do sleep 0.05; done"];
    const detached = await sandbox.runCommand({ cmd: "sh", args, detached: true });
    for await (const { data } of detached.logs()) if (data === "up\n") await detached.kill("SIGINT");
    assert.deepEqual([(await detached.wait()).exitCode, await detached.stdout()], [7, "up\nbye\n"]);
    assert.equal(revive(Command, detached).cmdId, detached.cmdId);

    const slow = await sandbox.runCommand("sh", ["-c", "echo begun; sleep 1000"], { timeoutMs: 1000 });
    assert.deepEqual([slow.exitCode, await slow.stdout()], [137, "begun\n"]);
    const missing = await sandbox.runCommand("nope").catch((error) => error);
    assert.ok(missing instanceof sdk.APIError && refusal(400, /executable_not_found.*nope/)(missing));
  });

  test("a command outlives a broken connection with all its output, but not an abort", async (t) => {
    const proxy = await recordingProxy(server.url);
    t.after(proxy.stop);
    const direct = await create(t);
    const sandbox = await Sandbox.get({ ...through(proxy), name: direct.name });
    const started = Promise.withResolvers();
    const cutAndGoOn = async () => {
      proxy.cut();
      await eventually("the SDK is back", () => proxy.seen.some(({ url }) => url.includes("/logs")));
      await cancelled(direct); // By then this one would have been killed too, had its client not come back.
      await (await started.promise).closeStdin();
    };
    const stdout = { write: (data) => data === "é before\n" && cutAndGoOn() };
    const args = ["-c", "echo é before; cat; echo after"];
    const stdin = new Readable({ read() {} });
    const done = await sandbox.runCommand({ cmd: "sh", args, stdin, stdout, onStart: started.resolve });
    assert.deepEqual([done.exitCode, await done.stdout()], [0, "é before\nafter\n"]);
  });

  test("standard input", async (t) => {
    const sandbox = await create(t);
    const bytes = randomBytes(3 << 20);
    const summed = await sandbox.runCommand({ cmd: "sha256sum", stdin: Readable.from([bytes]) });
    assert.equal(await summed.stdout(), `${createHash("sha256").update(bytes).digest("hex")}  -\n`);
    const endless = new Readable({ read: () => endless.push("y\n".repeat(1000)) });
    assert.equal(await (await sandbox.runCommand({ cmd: "head", args: ["-1"], stdin: endless })).stdout(), "y\n");

    let lose = true; // the reply to one write, which the SDK then repeats
    const lossy = async (url, init) => {
      const response = await via().fetch(url, init);
      if (lose && init.body?.includes('"data"')) throw ((lose = false), new Error("lost"));
      return response;
    };
    const cat = await (
      await Sandbox.get({ fetch: lossy, name: sandbox.name })
    ).runCommand({ cmd: "cat", stdin: true, detached: true });
    await cat.writeStdin("once ");
    const again = await sandbox.getCommand(cat.cmdId);
    await again.writeStdin("and more");
    await again.closeStdin();
    assert.deepEqual([lose, await (await cat.wait()).stdout()], [false, "once and more"]);
    await assert.rejects(again.writeStdin("late"), refusal(404, /has ended/));

    const deaf = await sandbox.runCommand({ cmd: "sleep", args: ["1000"], detached: true });
    await assert.rejects(deaf.writeStdin("a"), refusal(400, /command_stdin_unavailable/));
    const args = ["-c", "exec <&-; touch closed; sleep 1000"];
    const closer = await sandbox.runCommand({ cmd: "sh", args, stdin: true, detached: true });
    await eventually("it has closed its input", () => sandbox.fs.exists("closed"));
    await assert.rejects(closer.writeStdin("a"), refusal(400, /command_stdin_unavailable/));
  });

  test("the interactive terminal", async (t) => {
    const [sandbox, other] = await Promise.all([create(t, { env: { A: "1" } }), create(t)]);
    await sandbox.stop();
    const opened = await sandbox.openInteractive();
    const script = "read word; echo $A$B $word $PWD $(stty size); exit 4";
    const start = { command: "sh", args: ["-c", script], env: ["B=a=b"], cwd: "/etc", cols: 90, rows: 30 };
    const { socket, ended } = await interact(opened, start);
    socket.send(JSON.stringify({ type: "resize", cols: 100, rows: 40 }));
    socket.send(Buffer.from("typed\n"));
    shows(await ended, { output: "typed\r\n1a=b typed /etc 40 100\r\n", frames: [{ type: "exit", code: 4 }] });
    const missing = await (await interact(opened, { command: "nope" })).ended;
    assert.match(JSON.stringify(missing), /nope/);

    const { url } = await other.currentSession().openInteractive();
    const statusOf = async (address, headers) => (await fetch(address.replace(/^ws/, "http"), { headers })).status;
    assert.equal(await statusOf(`${url}?token=${opened.token}`), 401);
    assert.equal(await statusOf(`${server.url}/vercel/v2/sandboxes`, { authorization: `Bearer ${opened.token}` }), 401);
    const shell = await interact(opened, { command: "sh", args: ["-c", "touch up; sleep 1000"] });
    await eventually("it runs", () => sandbox.fs.exists("up"));
    await sandbox.stop();
    await shell.ended;
    await sandbox.runCommand("true");
    assert.equal(await statusOf(`${opened.url}?token=${opened.token}`), 410);
  });

  /** The methods for files that a sandbox, a session and a user all have. */
  async function transfer(context) {
    const [folder, bytes] = [unique(), randomBytes(100_000)];
    await context.mkDir(folder);
    await context.writeFiles([
      file(`${folder}/é ✓`, bytes),
      { path: `${folder}/run`, content: "echo ran", mode: 0o755 },
    ]);
    assert.ok(bytes.equals(await context.readFileToBuffer({ path: `${folder}/é ✓` })));
    assert.equal(await text(await context.readFile({ path: `${folder}/run` })), "echo ran");
    assert.equal(await context.readFile({ path: "missing" }), null);
    assert.ok(
      bytes.equals(readFileSync(await context.downloadFile({ path: `${folder}/é ✓` }, { path: folder, cwd: dir }))),
    );
    assert.equal(await sh(context, `${folder}/run`), "ran");
  }

  test("files", async (t) => {
    const sandbox = await create(t);
    await transfer(sandbox);
    await transfer(sandbox.currentSession());
    const { fs } = sandbox;
    await fs.mkdir("a/b", { recursive: true });
    await fs.mkdir("a/c");
    await fs.writeFile("a/one", "1");
    await fs.appendFile("a/one", "23");
    await fs.truncate("a/one", 2);
    await fs.copyFile("a/one", "a/two");
    await fs.rename("a/two", "a/b/two");
    await fs.symlink("b/two", "a/link");
    await fs.writeFile("a/link", "through");
    await fs.chmod("a/one", 0o600);
    const owner = hasUsers ? 1234 : 0;
    await fs.chown("a/one", owner, owner);
    shows(await fs.stat("a/one"), { size: 2, mode: 0o100600, uid: owner, gid: owner });
    assert.deepEqual([await fs.readFile("a/one", "utf8"), await fs.readFile("a/b/two", "utf8")], ["12", "through"]);
    assert.ok((await fs.lstat("a/link")).isSymbolicLink());
    assert.deepEqual([await fs.readlink("a/link"), await fs.realpath("a/link")], ["b/two", "/workspace/a/b/two"]);
    await fs.unlink("a/link");
    await fs.rmdir("a/c");
    assert.deepEqual(await fs.readdir("a"), ["b", "one"]);
    assert.ok((await fs.readdir("a/b", { withFileTypes: true }))[0].isFile());
    const entries = await fs.readdir(sandbox.cwd, { withFileTypes: true });
    assert.deepEqual(entries.map(({ name }) => name).sort(), (await fs.readdir(".")).sort());
    await fs.access(await fs.mkdtemp("/tmp/x-"));
    await assert.rejects(fs.rmdir("a"), { code: "ENOTEMPTY" });
    await assert.rejects(fs.readFile("a"), refusal(400, /is a directory/));
    await fs.rm("a", { recursive: true });
    assert.equal(await fs.exists("a"), false);
    for (const method of ["readFile", "stat", "readdir"]) await assert.rejects(fs[method]("a"), { code: "ENOENT" });
  });

  test("users and groups", { skip: !hasUsers && "only a root server's sandboxes have them" }, async (t) => {
    const sandbox = await create(t);
    assert.deepEqual(await sandbox.getDefaultUser(), { username: "root", group: "root" });
    assert.equal(await sh(sandbox.asUser("root"), "whoami"), "root");
    const [alice, bob] = [await sandbox.createUser("alice"), await sandbox.createUser("bob")];
    await assert.rejects(sandbox.createUser("bob"), sdk.SandboxUserAlreadyExistsError);
    await transfer(alice);
    const { sharedDir } = await sandbox.createGroup("devs");
    await alice.addToGroup("devs");
    await sandbox.addUserToGroup("bob", "devs");
    await sandbox.stop();
    assert.equal(await sh(alice, `echo $HOME | tee own > ${sharedDir}/a; stat -c %U:%G ${sharedDir}/a`), "alice:devs");
    assert.match(await sh(bob, `cat ${sharedDir}/a /home/alice/own`), /^\/home\/alice\n.*Permission denied$/);
    await bob.removeFromGroup("devs");
    await sandbox.removeUserFromGroup("alice", "devs");
    for (const user of [alice, bob]) assert.match(await sh(user, `ls ${sharedDir}`), /Permission denied/);
  });

  test("ports", async (t) => {
    const sandbox = await create(t, { ports: [3000] });
    await serve(sandbox, 3000, "request.url");
    const url = portUrl(sandbox, 3000);
    assert.equal(await (await via().fetch(`${url}/a?b`)).text(), "/a?b");
    assert.equal(sandbox.domain(3000), sandbox.currentSession().domain(3000));
    await assert.rejects(via().fetch(sandbox.domain(3000)), /portUrl/);
    await sandbox.update({ ports: [4000] });
    assert.equal((await via().fetch(url)).status, 404);
    assert.match(portUrl(sandbox.currentSession(), 4000), /4000/);
    sandbox.currentSession().updateRoutes([]);
    assert.throws(() => portUrl(sandbox, 4000), /not among/);
  });

  test("network policies", async (t) => {
    const match = { method: ["GET"], path: { startsWith: "/v1/" }, queryString: [{ key: { exact: "a" } }] };
    const response = { statusCode: 418, body: "from the rule", contentType: "text/x-tea" };
    const rules = (authorization) => [{ match, transform: [{ headers: { authorization } }] }];
    const subnets = { allow: ["203.0.113.0/24"], deny: ["203.0.113.7/32"] };
    const policy = { allow: { "api.test": [...rules("secret"), { response }], "other.test": [] }, subnets };
    const sandbox = await create(t, { networkPolicy: sdk.parseNetworkPolicy(policy) });
    const shown = { networkPolicy: { allow: { "api.test": rules("<redacted>"), "other.test": [] }, subnets } };
    shows(sandbox, shown);
    const verdict = () => sh(sandbox, "curl -s -w ' %{http_code} %{content_type}' http://api.test");
    assert.equal(await verdict(), "from the rule 418 text/x-tea");
    await assert.rejects(sandbox.update(shown), refusal(400, /redacted/));

    assert.equal(await sandbox.updateNetworkPolicy("deny-all"), "deny-all");
    assert.match(await verdict(), /does not allow/);
    await sandbox.currentSession().update({ networkPolicy: { allow: ["a.test"] } });
    assert.match(await verdict(), /policy \(a\.test\) does not allow/);
    await sandbox.stop();
    assert.equal(await verdict(), "from the rule 418 text/x-tea", "those changes were their session's alone");
    await sandbox.update({ networkPolicy: {} });
    shows(sandbox, { networkPolicy: "deny-all" });
    assert.match(await verdict(), /does not allow/);

    await sandbox.stop();
    const unaware = await Sandbox.get({ ...via(), name: sandbox.name }); // of the next session
    await sandbox.updateNetworkPolicy(policy);
    await unaware.update({ networkPolicy: "deny-all" });
    assert.match(await verdict(), /does not allow/, "though the sandbox's own policy has not changed");
  });

  test("what is serialised can be got again, and no call without berthFetch is sent", async (t) => {
    const sandbox = await create(t);
    const session = sandbox.currentSession();
    assert.deepEqual(revive(Session, session)._sessionSnapshot, session._sessionSnapshot);
    const snapshot = await sandbox.snapshot();
    assert.equal(revive(Snapshot, snapshot).snapshotId, snapshot.snapshotId);
    const signed = sdk.withAuthHeaders(via().fetch, async () => ({ authorization: "Bearer of Vercel's" }));
    assert.equal(await sh(await Sandbox.get({ fetch: signed, name: revive(Sandbox, sandbox).name }), "echo on"), "on");

    const standIn = await listen((_, response) => response.end());
    t.after(standIn.stop);
    standIn.server.on("connection", () => assert.fail("the placeholder has left the process"));
    const headers = { Authorization: `Bearer ${process.env.VERCEL_OIDC_TOKEN}` };
    for (const send of [createRequire(import.meta.resolve("sandbox-5"))("undici").fetch, fetch]) {
      await assert.rejects(send(standIn.url, { headers }), ({ cause }) => /invalid authorization header/i.test(cause));
    }
  });

  test("what berth cannot do is refused by name", async (t) => {
    const sandbox = await create(t, { region: sdk.DEFAULT_SANDBOX_REGION, mounts: {}, credentials: {} });
    const fork = (params) => Sandbox.fork({ ...via(), sourceSandbox: sandbox.name, ...params });
    for (const [name, value] of Object.entries({
      mounts: { "/data": { drive: "a", mode: "snapshot" } },
      region: "fra1",
      failoverRegions: ["sfo1"],
      networkId: "net_1",
      expiryNotificationLeadTime: 60_000,
    })) {
      for (const use of [(params) => create(t, params), fork, (params) => sandbox.update(params)]) {
        await assert.rejects(use({ [name]: value }), refusal(400, new RegExp(`unsupported_option ${name}`)));
      }
    }
    for (const [params, cause] of [
      [{ credentials: { npm: true } }, /unsupported_option credentials/],
      [{ __interactive: true }, /unsupported_option.*__interactive/],
      [{ image: "no/such:image" }, /no\/such:image/],
      [{ resources: { vcpus: 10_000 } }, /resources/],
      [{ name: "sessions" }, /name/],
      [{ keepLastSnapshots: { count: 0 } }, /keepLastSnapshots.count/],
    ]) {
      await assert.rejects(create(t, params), refusal(400, cause));
    }
    await assert.rejects(
      create(t, { networkPolicy: { allow: { "a.test": [{ forwardURL: "https://b.test" }] } } }),
      noProxy,
    );

    for (const method of ["list", "get", "getOrCreate"])
      await assert.rejects(Drive[method]({ ...via(), name: "a" }), noDrives);
    const drive = { id: "d", name: "a", projectId: "p", region: "iad1", maxSizeBytes: 1, createdAt: 1, updatedAt: 1 };
    const answers = [Response.json({ drive })]; // Only thus can there be a drive.
    const made = await Drive.get({ name: "a", fetch: async (...args) => answers.pop() ?? via().fetch(...args) });
    await assert.rejects(made.fork({ name: "b" }), noDrives);
    await assert.rejects(made.delete(), noDrives);
  });

  test("its types have no method that is neither exercised nor refused", () => {
    const all = declared("sandbox-5");
    for (const known of ["Sandbox.create", "FileSystem#rm", "Drive#fork", "Session#cwd"])
      assert.ok(all.includes(known));
    const excused = [...refused.map(({ members }) => members), ...(hasUsers ? [] : [/User|Group/])];
    assert.deepEqual(
      all.filter((name) => !called.has(name) && !excused.some((members) => members.test(name))),
      [],
    );
  });
});

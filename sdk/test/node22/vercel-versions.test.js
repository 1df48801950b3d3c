// The versions of @vercel/sandbox between 1.6.0, which ../vercel.test.js has, and 5.
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { test } from "node:test";
import { portUrl } from "../../dist/vercel.js";
import { unique } from "../support/server.js";
import { server } from "../support/shared-server.js";
import { file, interact, refusal, serve, sh, through } from "../support/vercel.js";

for (const version of ["1.10", "2", "3"]) {
  test(`@vercel/sandbox ${version}`, async (t) => {
    const { Sandbox, Snapshot, Drive } = await import(`sandbox-${version}`);
    const via = through(server);
    const rules = (authorization) => ({ allow: { "api.test": [{ transform: [{ headers: { authorization } }] }] } });
    const options = { name: unique(), env: { A: "1" }, ports: [3000], resources: { vcpus: 1 } };
    const sandbox = await Sandbox.create({ ...via, ...options, networkPolicy: rules("secret") });
    t.after(() => sandbox.stop());
    assert.deepEqual(sandbox.networkPolicy, rules("<redacted>"));
    await assert.rejects(Sandbox.create({ ...via, runtime: "node8" }), refusal(400, /runtime.*node8/));

    await sandbox.writeFiles([file("a/note", "日本")]);
    await sandbox.fs.appendFile("a/note", "🎉");
    assert.deepEqual(
      [await sh(sandbox, "echo $A; cat a/note"), await sandbox.fs.readdir("a")],
      ["1\n日本🎉", ["note"]],
    );
    assert.equal(await sandbox.readFile({ path: "missing" }), null);
    await serve(sandbox, 3000, "process.env.A");
    assert.equal(await (await via.fetch(portUrl(sandbox, 3000))).text(), "1");
    const sleeper = await sandbox.runCommand({ cmd: "sleep", args: ["1000"], detached: true });
    await sleeper.kill();
    assert.equal((await sleeper.wait()).exitCode, 143);
    await sandbox.extendTimeout(1000);
    assert.equal(await sandbox.updateNetworkPolicy("deny-all"), "deny-all");

    if (version === "3") {
      assert.equal(await (await sandbox.runCommand({ cmd: "cat", stdin: Readable.from(["in"]) })).stdout(), "in");
      await assert.rejects(Drive.list(via), refusal(400, /Drive/));
      await assert.rejects(Drive.getOrCreate({ ...via, name: "a" }), refusal(400, /Drive/));
    }

    const { snapshotId } = await sandbox.snapshot();
    t.mock.method(globalThis, "fetch", via.fetch); // Snapshot.get takes no other in version 1.
    assert.equal((await Snapshot.get({ snapshotId })).status, "created");
    if (version === "1.10") return assert.rejects(sandbox.runCommand("true"), refusal(410, /sandbox_stopped/));

    assert.equal(await sandbox.fs.readFile("a/note", "utf8"), "日本🎉");
    const { ended } = await interact(await sandbox.openInteractive(), { command: "tty" });
    assert.match((await ended).output, /pts/);
    await sandbox.update({ tags: { of: sandbox.name } });
    const fork = await Sandbox.fork({ ...via, sourceSandbox: sandbox.name });
    assert.equal(await sh(fork, "cat a/note"), "日本🎉");
    await fork.delete();
    const { sandboxes } = await Sandbox.list({ ...via, tags: { of: sandbox.name } });
    assert.deepEqual(
      sandboxes.map(({ name }) => name),
      [options.name],
    );
    assert.equal((await sandbox.listSessions()).sessions.length, 2);
  });
}

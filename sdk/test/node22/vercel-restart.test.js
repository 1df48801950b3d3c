import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox } from "sandbox-5";
import { portUrl } from "../../dist/vercel.js";
import { startBerth } from "../support/server.js";
import { serve, sh, through } from "../support/vercel.js";

test("a program on Sandbox 5 installs a package, serves a port, stops, resumes after a restart, and forks", async (t) => {
  const berth = await startBerth();
  t.after(berth.stop);
  const { fetch } = through(berth);
  const answer = `require("lodash").kebabCase(process.env.GREETING)`;
  const visit = async (sandbox) => (await fetch(portUrl(sandbox, 3000))).text();

  const made = await Sandbox.create({ fetch, name: "my app", ports: [3000], env: { GREETING: "Hello There" } });
  const install = await made.runCommand("npm", ["install", "--no-audit", "--no-fund", "lodash"]);
  assert.equal(install.exitCode, 0, await install.output());
  await serve(made, 3000, answer);
  assert.equal(await visit(made), "hello-there");
  await made.stop();

  await berth.crash();
  const resumed = await Sandbox.get({ fetch, name: "my app" });
  assert.equal(resumed.status, "stopped");
  await serve(resumed, 3000, answer);
  assert.equal(await visit(made), "hello-there", "at the same URL");

  const fork = await Sandbox.fork({ fetch, sourceSandbox: "my app", env: { GREETING: "From The Fork" } });
  await serve(fork, 3000, answer);
  await sh(fork, "touch own");
  assert.deepEqual([await visit(fork), await visit(resumed)], ["from-the-fork", "hello-there"]);
  assert.equal(await resumed.fs.exists("own"), false);
});

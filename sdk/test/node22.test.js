// The clients that need Node.js 22.19, with one server. On an older one, this file runs itself with the one in .tools.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { runTogether } from "./support/suite.js";

const node22 = fileURLToPath(new URL("../../.tools/nodejs/bin/node", import.meta.url));

if (process.versions.node.localeCompare("22.19", "en", { numeric: true }) >= 0) {
  await runTogether(new URL("node22/", import.meta.url));
} else {
  test("the tests in node22/", async (t) => {
    if (!existsSync(node22)) {
      const reason = "they need Node.js 22.19 or later, which `make test` installs if it finds micromamba";
      return process.env.CI ? assert.fail(reason) : t.skip(reason);
    }
    const child = spawn(node22, ["--test-reporter=spec", fileURLToPath(import.meta.url)], {
      env: { ...process.env, NODE_TEST_CONTEXT: undefined }, // With it, the report is in a form private to one version.
      stdio: "inherit",
      signal: t.signal,
    });
    assert.deepEqual(await once(child, "exit"), [0, null], "one has failed: see their report above");
  });
}

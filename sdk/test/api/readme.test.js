import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { project } from "../support/packed.js";
import { greeting, key } from "../support/server.js";
import { server as berth } from "../support/shared-server.js";

const path = (name) => fileURLToPath(new URL(name, import.meta.url));
const node = (args, env) =>
  promisify(execFile)(process.execPath, args, { cwd: project, env }).catch((error) =>
    assert.fail(error + error.stdout),
  );

test("the README's sample compiles under strict TypeScript, and runs", async () => {
  const samples = [...(await readFile(path("../../../README.md"), "utf8")).matchAll(/^```ts\n(.*?)^```/gms)];
  assert.equal(samples.length, 1);
  await writeFile(join(project, "sample.mts"), samples[0][1].replace("http://127.0.0.1:8470", berth.url));
  const globals =
    "declare const process: { env: Record<string, string | undefined>; stdout: { write(text: string): void } };";
  await writeFile(join(project, "node.d.ts"), globals);
  await mkdir(join(project, "node_modules/@ai-sdk"));
  for (const name of ["ai", "@ai-sdk/provider"]) {
    await symlink(path(`../../node_modules/${name}`), join(project, "node_modules", name));
  }
  const options = ["--strict", "--skipLibCheck", "--module", "nodenext", "node.d.ts"];
  await node([path("../../node_modules/typescript/bin/tsc"), ...options, "sample.mts"]);
  assert.equal((await node(["sample.mjs"], { BERTH_TOKEN: key })).stdout, greeting);
});

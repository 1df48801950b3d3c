// The examples of docs/harness.md, each in a process of its own.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";
import { BerthClient } from "../../dist/index.js";
import { launchChromium } from "../support/browsers.js";
import { freePort, greeting, key, startProgram, unique } from "../support/server.js";
import { server } from "../support/shared-server.js";

const path = (name) => fileURLToPath(new URL(name, import.meta.url));
const manual = await readFile(path("../../../docs/harness.md"), "utf8");
const [example, route] = Array.from(manual.matchAll(/^```js\n([^]*?)^```/gm), ([, code]) => code);

/** The arguments that run a module's text where it can import the SDK by its name. */
const running = (code, env) => [
  process.execPath,
  ["--input-type=module", "--eval", code],
  { cwd: path("../.."), env: { BERTH_URL: server.url, BERTH_TOKEN: key, ...env } },
];

test("the harness's first example runs, and exits", async () => {
  assert.equal((await promisify(execFile)(...running(example))).stdout, `${greeting}\n`);
});

test("a HarnessAgent behind useChat runs a turn with an approval, and goes on in a second process", async (t) => {
  const env = { STORE: await mkdtemp(join(tmpdir(), "berth-harness-")), PORT: await freePort() };
  const code = route + (await readFile(path("../apps/harness-server.js"), "utf8"));
  let app = await startProgram(...running(code, env));
  const browser = await launchChromium();
  t.after(() => Promise.all([browser.close(), app.stop(), rm(env.STORE, { recursive: true })]));
  const { outputFiles } = await build({
    entryPoints: [path("../apps/harness.jsx")],
    define: { "process.env.NODE_ENV": '"production"' },
    jsx: "automatic",
    bundle: true,
    write: false,
  });
  const page = await browser.newPage();
  page.setDefaultTimeout(90_000);
  await page.goto(app.url);
  await page.addScriptTag({ content: outputFiles[0].text });
  async function shows(text) {
    await page.getByText(text).waitFor();
    await page.locator("#status", { hasText: "ready" }).waitFor();
  }
  async function send(text) {
    await page.fill("[name=text]", text);
    await page.keyboard.press("Enter");
  }

  const command = `echo ${unique()} >> log; cat log`;
  await send(`SHELL ${command}`);
  await shows("approval-requested");
  await app.stop("SIGKILL");
  app = await startProgram(...running(code, env));
  await page.click("[value=Allow]");
  await shows(/^Tool said: [^]*mark/);

  await send("SHELL rm log");
  await shows("approval-requested");
  await page.click("[value=Deny]");
  await shows("rm log: output-error");
  await send("SHELL echo unanswered");
  await shows("approval-requested");
  await send("RECALL");
  await shows(`First prompt: SHELL ${command}`);

  assert.deepEqual(await page.locator(".tool-bash").allTextContents(), [
    `${command}: output-available`,
    "rm log: output-error",
    "echo unanswered: approval-requested",
  ]);
  const [id] = await readdir(env.STORE);
  const chat = new BerthClient({ baseUrl: server.url, token: key }).chat(`harness-${id}`);
  assert.match((await chat.exec({ cmd: "cat", args: ["log"] })).stdout, /^mark\w+\n$/);
  assert.equal((await chat.get()).turns, 4);
});

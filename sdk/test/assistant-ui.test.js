import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { BerthClient } from "../dist/index.js";
import { launchChromium } from "./support/browsers.js";
import { eventually, greeting, key, listen, unique, useBerth } from "./support/server.js";

const path = (name) => fileURLToPath(new URL(name, import.meta.url));
const [, sample] = /^## assistant-ui\n.*?^```jsx\n(.*?)^```/ms.exec(
  await readFile(path("../../docs/ai-sdk.md"), "utf8"),
);
const manual = {
  name: "manual",
  setup(build) {
    build.onResolve({ filter: /^manual$/ }, ({ path }) => ({ path, namespace: "manual" }));
    build.onLoad({ filter: /./, namespace: "manual" }, () => ({ contents: sample, resolveDir: path(".") }));
  },
};
const { outputFiles } = await build({
  entryPoints: [path("apps/assistant-ui.jsx")],
  plugins: [manual],
  define: { "process.env.NODE_ENV": '"development"' },
  jsx: "automatic",
  bundle: true,
  minify: true,
  write: false,
  logLevel: "error",
});

let app, browser;
const berth = useBerth(async () => {
  app = await listen((_, response) => response.setHeader("content-type", "text/html").end("<body>"));
  return [`--cors-origins=${app.url}`];
});
before(async () => (browser = await launchChromium()));
after(() => Promise.all([browser?.close(), app?.stop()]));

const client = () => new BerthClient({ baseUrl: berth.url, token: key });
const ended = (chat, turn, status) =>
  eventually(`it is ${status}`, async () => (await chat.turn(turn)).status === status);
const files = async (chat) => (await chat.exec({ cmd: "ls" })).stdout;

async function open(t, chat, config = {}) {
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  t.after(async () => (await page.close(), assert.deepEqual(errors, [])));
  const { messages = [] } = await (await berth.api("GET", `/v1/ai/chat/${chat.id}/messages`)).json();
  const token = config.token ?? (await chat.newToken()).token;
  await page.addInitScript((config) => (window.config = config), {
    ...{ baseUrl: berth.url, chatId: chat.id, token, messages, instructions: "" },
    ...config,
  });
  await page.goto(app.url);
  await page.addScriptTag({ content: outputFiles[0].text });
  const click = (name) => page.getByRole("button", { name, exact: true }).last().click();
  return {
    page,
    click,
    async send(text, composer = "message") {
      await page.getByRole("textbox", { name: composer }).fill(text);
      await click(`Send ${composer}`);
    },
    shows: (text, selector = ".assistant") => page.locator(selector, { hasText: text }).last().waitFor(),
    said: () => page.locator(".user").allTextContents(),
  };
}

test("text, the page's instructions and tools, approvals, and cancel", async (t) => {
  const [mark, instructions] = [unique(), unique()];
  const chat = await client().newChat({ approvals: "always", tools: { webmcp: true } });
  const tab = await open(t, chat, { instructions });
  await tab.send(`TEXT ${mark}`);
  await tab.shows(greeting);
  const { input, ...rest } = JSON.parse(berth.modelCalls(mark)[0].body);
  const said = (wanted) => JSON.stringify(input.filter(({ role }) => (role === "user") === wanted));
  assert.ok(said(true).includes(instructions));
  assert.ok(!(said(false) + JSON.stringify(rest)).includes(instructions), "it has only a user's authority");
  const { value: started } = await chat.events().next();
  assert.equal(started.page_instructions, instructions);

  await tab.send(`MCP client.add {"a": 20, "b": 22}`);
  await tab.shows("It makes 42.");
  assert.equal(await tab.page.textContent("output"), "42");
  assert.deepEqual(berth.modelCalls("only for the page"), []);

  await tab.send("SHELL touch allowed && echo done-$((6*7))");
  await tab.shows("touch allowed", "code");
  assert.equal(await files(chat), "");
  await tab.click("Allow");
  await tab.shows("done-42", "samp");
  await tab.shows(/Tool said: .*done-42/s);

  await tab.send("SHELL touch denied");
  await tab.click("Deny");
  await tab.shows("Not today.", "samp");
  await ended(chat, 4, "completed");
  assert.equal(await files(chat), "allowed\n");

  await tab.send("SLOW 5000");
  await tab.shows("w2");
  await tab.click("Cancel message");
  await ended(chat, 5, "cancelled");
  await tab.send("RECALL");
  await tab.shows(RegExp(`First prompt: .*${mark}`, "s"));
  assert.equal(await tab.page.locator(".assistant").count(), 6);
});

test("Edit and Reload take back the files and the conversation, also in a page that is loaded again", async (t) => {
  const chat = await client().newChat({ tools: { client: [{ name: "add" }] } });
  const first = await open(t, chat);
  await first.send("SHELL touch one");
  await first.shows("Tool said");
  await first.send("SHELL touch two; echo second");
  await first.shows("second", "samp");
  await ended(chat, 2, "completed");

  const tab = await open(t, chat);
  await tab.shows("second", "samp");
  await tab.click("Edit");
  await tab.send("SHELL mktemp three.XXXXXX", "edit");
  await tab.shows("three.", "samp");
  await ended(chat, 3, "completed");
  const edited = await files(chat);
  assert.match(edited, /^one\nthree\.\w+\n$/);

  await tab.click("Reload");
  await eventually("it has begun", async () => (await chat.get()).turns === 4);
  await ended(chat, 4, "completed");
  assert.match(await files(chat), /^one\nthree\.\w+\n$/);
  assert.notEqual(await files(chat), edited);
  const again = await open(t, chat);
  await again.shows("three.", "samp");
  assert.deepEqual(await again.said(), ["SHELL touch one", "SHELL mktemp three.XXXXXX"]);
});

test("a token cannot add a tool unless the chat allows it; the key can", async (t) => {
  const chat = await client().newChat();
  const refused = await open(t, chat);
  await refused.send("TEXT");
  await refused.shows(/The page has the tool \W+add.*webmcp_off|webmcp_off.*The page has the tool \W+add/);
  assert.equal((await chat.get()).turns, 0);

  const tab = await open(t, client().chat(unique()), { token: key });
  await tab.send(`MCP client.add {"a": 1, "b": 2}`);
  await tab.shows("It makes 3.");
});

test("a body that is not assistant-ui's keeps its `system` from the agent", async () => {
  const [mark, system] = [unique(), unique()];
  const messages = [{ id: "m1", role: "user", parts: [{ type: "text", text: `TEXT ${mark}` }] }];
  await (await berth.api("POST", "/v1/ai/chat", { id: mark, messages, system })).text();
  assert.ok(!berth.modelCalls(mark)[0].body.includes(system));
});

test("on berth's hook, it takes up an approval that waits", async (t) => {
  const chat = await client().newChat({ approvals: "always" });
  await chat.post({ message: "SHELL touch late; echo done-$((6*7))" });
  const tab = await open(t, chat, { hook: true });
  await tab.click("Allow");
  await tab.shows(/Tool said: .*done-42/s);
});

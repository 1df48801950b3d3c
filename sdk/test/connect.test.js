import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import * as current from "@giselles-ai/browser-tool";
import { build } from "esbuild";
import { bundle, submitted } from "./forms/score.js";
import { launchChromium } from "./support/browsers.js";
import { clis, eventually, key, listen as serve, recordingProxy, useBerth } from "./support/server.js";

const form = `<!doctype html><form>
  <label>Name <input></label>
  <label>Day <input type="date"></label>
  <label>Team <select><option>Red<option value="b">Blue</select></label>
  <label><input type="checkbox"> Billable</label>
  <label>Password <input type="password" value="hunter2-kept-here"></label>
</form>`;
const fillForm = `FORM {"Name": "Ada <b>", "Day": "2030-01-02", "Team": "Blue", "Billable": true}`;
const filled = ["Ada <b>", "2030-01-02", "b", true, "hunter2-kept-here"];

const berth = useBerth();
let browser;
before(async () => (browser = await launchChromium()));
after(() => browser?.close());

/** Opens the form on the server's own origin, with the library under /dist. */
async function openForm(t, origin = berth.url, body = form) {
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.route("**/form", (route) => route.fulfill({ contentType: "text/html", body }));
  await page.route("**/dist/**", (route) =>
    route.fulfill({ path: fileURLToPath(new URL(`..${new URL(route.request().url()).pathname}`, import.meta.url)) }),
  );
  await page.goto(`${origin}/form`);
  return page;
}

/** Connects the page. `more` is evaluated there, and gives further options. */
const connect = (page, chatId, more = () => ({})) =>
  page.evaluate(`import("/dist/browser/index.js").then(({ connect }) => {
    window.link = connect({ chatId: ${JSON.stringify(chatId)}, token: "${key}", ...(${more})() });
  })`);

const values = (page) =>
  page.locator("input, select").evaluateAll((all) => all.map((e) => (e.type === "checkbox" ? e.checked : e.value)));

const newChat = async (options) => (await (await berth.api("POST", "/v1/chats", options)).json()).id;
const pending = async (id) => (await (await berth.api("GET", `/v1/chats/${id}/calls`)).json()).calls;
const lines = (text) => text.split("\n").filter(Boolean).map(JSON.parse);

async function say(id, message) {
  const events = lines(await (await berth.api("POST", `/v1/chats/${id}/turns`, { message })).text());
  return events.map((event) => (event.type === "text.delta" ? event.text : "")).join("");
}

test("the agent reads a form in the page, fills it and reports back", async (t) => {
  const [page, id] = [await openForm(t), await newChat({ tools: { browser: true } })];
  await connect(page, id);
  assert.equal(await say(id, fillForm), "I filled 4 fields.");
  assert.deepEqual(await values(page), filled);
  assert.deepEqual(berth.modelCalls("hunter2"), []);
});

test("the agent's questions go to the tool askUser", async (t) => {
  const [page, id] = [await openForm(t), await newChat({ tools: { questions: true } })];
  await connect(page, id, () => ({ tools: { askUser: ({ questions: [{ id }] }) => ({ answers: { [id]: "teal" } }) } }));
  assert.match(await say(id, "ASK Which colour?"), /Answer: teal/);
});

test("a reloaded page takes up the call that is pending", async (t) => {
  const [page, id] = [await openForm(t), await newChat({ tools: { browser: true } })];
  await connect(page, id, () => ({ confirm: () => new Promise(() => (window.asked = true)) }));
  const reply = say(id, fillForm);
  await page.waitForFunction("window.asked");
  await page.reload();
  await connect(page, id);
  assert.equal(await reply, "I filled 4 fields.");
  assert.deepEqual(await values(page), filled);
});

test("actions that are confirmed after their call has ended do not apply", async (t) => {
  const [page, id] = [await openForm(t), await newChat({ tools: { browser: true } })];
  const empty = await values(page);
  await connect(page, id, () => ({
    confirm: () => new Promise((resolve) => (window.agree = resolve)),
    onEvent: (event) => (window.last = event.type),
  }));
  const reply = say(id, fillForm);
  await page.waitForFunction("window.agree");
  await berth.api("POST", `/v1/chats/${id}/cancel`);
  await Promise.all([reply, page.waitForFunction("window.last === 'turn.finished'")]);
  assert.equal(await say(id, "FORM"), "I filled 0 fields.", "a question that is left open holds up no later call");
  await page.evaluate("window.agree(true)");
  await say(id, "FORM");
  assert.deepEqual(await values(page), empty);
});

test("client tools and approvals, across a cut connection and a restart", async (t) => {
  const proxy = await recordingProxy(berth.url);
  t.after(proxy.stop);
  const names = ["add", "broken", "circular", "constructor"];
  const id = await newChat({ approvals: "always", tools: { client: names.map((name) => ({ name })) } });
  const page = await openForm(t, proxy.url);
  await connect(page, id, () => ({
    approve: (call) => call.input.command === "echo allowed" && { approved: true, remember: true },
    tools: {
      add: ({ a, b }) => a + b,
      broken: () => Promise.reject(new Error("It is offline.")),
      circular: () => window,
    },
  }));
  assert.match(await say(id, `MCP client.add {"a": 40, "b": 2}`), /42/);
  proxy.cut();
  assert.match(await say(id, "MCP client.broken"), /It is offline\./);
  await berth.crash();
  assert.match(await say(id, "MCP client.circular"), /circular/);
  assert.match(await say(id, "SHELL echo allowed"), /allowed/);
  await say(id, "SHELL touch denied");
  assert.equal((await (await berth.api("GET", `/v1/chats/${id}/remembered`)).json()).answers.length, 1);
  assert.equal((await berth.api("GET", `/v1/chats/${id}/files/denied`)).status, 404);

  const reply = say(id, "MCP client.constructor");
  const call = await eventually("it is left to others", async () => (await pending(id))[0]);
  await berth.api("POST", `/v1/chats/${id}/calls/${call.id}`, { output: "from the backend" });
  assert.match(await reply, /from the backend/);
  assert.equal(await page.evaluate("window.link.close(), window.link.closed"), undefined);
});

/** Sends a message from a page. */
const send = (page, message) => page.evaluate((message) => window.link.send(message), message);

/** What the agent has said in a turn, once that has ended. */
async function replyOf(id, turn = 1) {
  const events = await eventually("the turn has ended", async () => {
    const all = lines(await (await berth.api("GET", `/v1/chats/${id}/events`)).text()).filter((e) => e.turn === turn);
    return all.at(-1)?.type === "turn.finished" && all;
  });
  return events.map((event) => (event.type === "text.delta" ? event.text : "")).join("");
}

const widgetForms = {
  mui: {
    Name: "Ada",
    Plan: "Team",
    Country: "Germany",
    Tags: ["France"],
    Alerts: true,
    Size: "l",
    Level: 42,
    Start: "2030-01-02",
  },
  radix: { Plan: "Team", Terms: true, Size: "Large", Visit: "2030-02-04" },
  misc: { Home: "France", Mobile: "5559876543", Price: 1234.5, End: "2030-01-02", City: "Lima" },
  wizard: { Name: "Ada", Street: "Quay 1" },
};
const storedAs = { Team: "team", Large: "l", France: "fr" };
const apps = {};

for (const cli of clis) {
  test(`${cli} fills forms of component libraries, a wizard, and the last of 1,000 fields`, async (t) => {
    const id = await newChat({ cli, tools: { browser: true } });
    const page = await openForm(t);
    let turn = 0;
    async function fill(html, wanted) {
      await page.route("**/form", (route) => route.fulfill({ contentType: "text/html; charset=utf-8", body: html }));
      await page.reload();
      await page.waitForSelector("#submit");
      await connect(page, id);
      await send(page, `FORM ${JSON.stringify(wanted)}`);
      assert.equal(await replyOf(id, ++turn), `I filled ${Object.keys(wanted).length} fields.`);
    }
    for (const [name, wanted] of Object.entries(widgetForms)) {
      const { script, body } = await (apps[name] ??= bundle(new URL(`forms/apps/${name}.jsx`, import.meta.url)));
      await page.route("**/app.js", (route) => route.fulfill({ contentType: "text/javascript", body: script }));
      await fill(`<!doctype html>${body("/app.js")}`, wanted);
      const sent = await submitted(page);
      for (const [label, value] of Object.entries(wanted)) {
        assert.deepEqual(
          sent[label.toLowerCase()],
          (typeof value === "string" && storedAs[value]) || value,
          `${name} ${label}`,
        );
      }
    }
    const inputs = Array.from({ length: 1000 }, (_, i) => `<p><label>Field ${i} <input name="f${i}"></label>`);
    await fill(`<!doctype html><form>${inputs.join("")}<button id="submit"></button>`, {
      "Field 80": "a",
      "Field 999": "z",
    });
    assert.equal(await page.inputValue("[name=f999]"), "z");
  });
}

test("a turn's calls go to the tab that sent its message, and to another once that has gone", async (t) => {
  const id = await newChat({ tools: { browser: true, client: [{ name: "who" }] } });
  const [other, sender] = [await openForm(t), await openForm(t)];
  const empty = await values(other);
  await connect(other, id, () => ({ tools: { who: () => (window.ran = "other") } }));
  await connect(sender, id, () => ({ tools: { who: () => (window.hang ? new Promise(window.hang) : "sender") } }));
  await send(sender, fillForm);
  assert.equal(await replyOf(id), "I filled 4 fields.");
  assert.deepEqual([await values(sender), await values(other)], [filled, empty]);
  await send(sender, "MCP client.who");
  assert.match(await replyOf(id, 2), /sender/);

  await sender.evaluate(() => void (window.hang = () => (window.hanging = true)));
  await send(sender, "MCP client.who");
  await sender.waitForFunction("window.hanging");
  assert.equal(await other.evaluate("window.ran"), undefined);
  await sender.close();
  assert.match(await replyOf(id, 3), /other/);
});

test("Stop takes effect in the page, though the server has yet to hear of it", async (t) => {
  const [page, id] = [await openForm(t), await newChat({ tools: { browser: true } })];
  const cancel = new Promise((resolve) => void page.route("**/cancel", resolve));
  await connect(page, id, () => ({ onAction: () => void window.link.stop(), onReport: (r) => (window.report = r) }));
  await send(page, fillForm);
  assert.equal(await (await page.waitForFunction("window.report")).evaluate((report) => report.skipped), 3);
  await (await cancel).continue();
  assert.equal(await replyOf(id), "");
  assert.deepEqual((await values(page)).slice(0, 4), ["Ada <b>", "", "Red", false]);
});

test("a batch that a closed link has cut short does not run again", async (t) => {
  const [page, id] = [await openForm(t), await newChat({ tools: { browser: true } })];
  await connect(page, id, () => ({ onAction: () => window.link.close(), onReport: () => (window.ended = true) }));
  await send(page, fillForm);
  await page.waitForFunction("window.ended");
  await page.getByLabel("Name").fill("Corrected");
  await connect(page, id);
  assert.match(await replyOf(id), /^I filled 1 fields/);
  assert.equal((await values(page))[0], "Corrected");
});

test("a tab claims again when its claim is cut during a call", async (t) => {
  const proxy = await recordingProxy(berth.url);
  t.after(proxy.stop);
  const [page, id] = [await openForm(t, proxy.url), await newChat({ tools: { client: [{ name: "hold" }] } })];
  await connect(page, id, () => ({ tools: { hold: () => new Promise((resolve) => (window.release = resolve)) } }));
  await send(page, "MCP client.hold");
  await page.waitForFunction("window.release");
  const again = page.waitForResponse("**/claims");
  proxy.cut();
  await again;
  const other = await berth.api("POST", `/v1/chats/${id}/claims`, { client_id: "other", names: ["hold"] });
  assert.deepEqual(await other.json(), { names: [] });
  await page.evaluate("window.release('let go')");
  assert.match(await replyOf(id), /let go/);
});

test("a client tool whose answer is lost runs once, across a reload", async (t) => {
  const [page, id] = [await openForm(t), await newChat({ tools: { client: [{ name: "count" }] } })];
  const options = () => ({ tools: { count: () => `run ${(sessionStorage.runs = +(sessionStorage.runs ?? 0) + 1)}` } });
  const lost = new Promise((resolve) => void page.route("**/calls/*", (route) => route.abort().then(resolve)));
  await connect(page, id, options);
  await send(page, "MCP client.count");
  await lost;
  await page.reload();
  await page.unroute("**/calls/*");
  await connect(page, id, options);
  assert.match(await replyOf(id), /run 1/);
  await page.waitForFunction(() => localStorage.length === 0);
});

test("a file input takes an upload of the chat's", async (t) => {
  const id = await newChat({ tools: { browser: true } });
  await berth.api("POST", `/v1/chats/${id}/uploads?name=a%20b.txt`, "hello");
  const page = await openForm(
    t,
    berth.url,
    `<label>Receipt <input type="file"></label><label>Other <input type="file"></label>`,
  );
  await connect(page, id);
  await send(page, `FORM {"Receipt": "/workspace/uploads/a b.txt", "Other": "../events"}`);
  assert.match(await replyOf(id), /^I filled 1 fields\. Action 2 .* below \/workspace/);
  assert.deepEqual(await page.$eval("input", async ({ files }) => [files[0].name, await files[0].text()]), [
    "a b.txt",
    '"hello"',
  ]);
});

test("WebMCP tools become the chat's, if both the chat and the page opt in", async (t) => {
  const polyfill = await readFile(
    new URL("forms/node_modules/@mcp-b/webmcp-polyfill/dist/index.iife.js", import.meta.url),
  );
  const page = await openForm(t, berth.url, `<script>${polyfill}</script>`);
  const register = (name) =>
    page.evaluate((name) => {
      const inputSchema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
      return document.modelContext.registerTool({
        name,
        description: "Doubles.",
        inputSchema,
        execute: ({ n }) => ({ twice: 2 * n }),
      });
    }, name);
  await register("math.double");
  await connect(page, await newChat(), () => ({ webmcp: true }));
  await assert.rejects(page.evaluate("window.link.closed"), /tools\.webmcp/);

  const id = await newChat({ tools: { webmcp: true } });
  await connect(page, id, () => ({ webmcp: true }));
  await send(page, `MCP client.math_double {"n": 2121}`);
  assert.match(await replyOf(id), /4242/);
  const shared = page.waitForResponse("**/page-tools");
  await register("later");
  await shared;
  assert.match(await say(id, `MCP client.later {"n": 404}`), /808/);
});

test("a page that is refused is told why", async (t) => {
  const page = await openForm(t);
  await connect(page, "nope");
  await assert.rejects(page.evaluate("window.link.closed"), /There is no chat "nope"/);
});

for (const name of ["@giselles-ai/browser-tool", "browser-tool-0.1.9"]) {
  const resolve = (entry) => fileURLToPath(import.meta.resolve(`${name}/${entry}`));
  const bundleOf = async (entry, options) =>
    (await build({ entryPoints: [resolve(entry)], bundle: true, write: false, ...options })).outputFiles[0].text;

  /** Makes the page a listener of the relay, on the published /dom module. Returns all that berth has sent it. */
  async function listen(page, { relayUrl, sessionId, token }) {
    await page.addScriptTag({ content: await bundleOf("dom", { globalName: "dom" }) });
    await page.evaluate(
      ([relayUrl, sessionId, token]) =>
        new Promise((ready, refused) => {
          window.requests = [];
          const source = new EventSource(`${relayUrl}?${new URLSearchParams({ sessionId, token })}`);
          source.onerror = () => refused(new Error("the relay cannot be listened to"));
          source.onmessage = ({ data }) => {
            const request = JSON.parse(data);
            if (request.type === "ready") return ready();
            window.requests.push(request);
            const response =
              request.type === "snapshot_request"
                ? { type: "snapshot_response", fields: window.dom.snapshot() }
                : { type: "execute_response", report: window.dom.execute(request.actions, request.fields) };
            response.requestId = request.requestId;
            fetch(relayUrl, {
              method: "POST",
              headers: { "content-type": "application/json" },
              body: JSON.stringify({ type: "relay.respond", sessionId, token, response }),
            });
          };
        }),
      [relayUrl, sessionId, token],
    );
  }

  async function run(body) {
    return lines(await (await berth.api("POST", "/agent-api/run", { type: "agent.run", ...body })).text());
  }

  test(`${name}: its MCP server in the sandbox, and its /dom module in a page of another origin`, async (t) => {
    const config = `mcp_servers.browser_tool_relay = { command = "node", args = ["server.mjs"], cwd = "/opt" }`;
    const files = [
      { path: "/opt/server.mjs", content: await bundleOf("mcp-server", { platform: "node", format: "esm" }) },
      { path: "/home/agent/.codex/config.toml", content: config },
    ];
    const built = lines(await (await berth.api("POST", "/v1/builds", { steps: [{ files }] })).text()).at(-1);
    const [session, , init] = await run({ message: "TEXT", snapshot_id: built.snapshot_id });
    const app = await serve((_, response) => response.setHeader("content-type", "text/html").end(form));
    t.after(app.stop);
    const page = await openForm(t);
    await page.goto(app.url);
    await listen(page, session);
    const action = { action: "fill", fieldId: "css:label:nth-of-type(1) > input:nth-of-type(1)", value: "Ada" };
    const messages = ["getFormSnapshot", `executeFormActions ${JSON.stringify({ actions: [action], fields: [] })}`];
    const replies = [];
    for (const message of messages) {
      replies.push(...(await run({ message: `MCP browser_tool_relay.${message}`, session_id: init.session_id })));
    }
    assert.match(replies.map((line) => line.content ?? "").join(""), /Billable.*applied\W+1/s);
    assert.equal((await values(page))[0], "Ada");
    const inline = replies.filter((line) => line.type.endsWith("_request"));
    assert.deepEqual(await page.evaluate("window.requests"), inline);
    assert.equal(inline.map((request) => current.relayRequestSchema.parse(request)).length, 2);
  });

  test(`${name}: its /dom module and its schemas take what berth's own MCP server sends`, async (t) => {
    const [session, , init] = await run({ message: "TEXT" });
    const page = await openForm(t);
    await listen(page, session);
    await run({ message: `FORM {"Name": "Ada", "Billable": true}`, session_id: init.session_id });
    assert.deepEqual((await values(page)).slice(0, 4), ["Ada", "", "Red", true]);
    const { relayRequestSchema } = await import(name);
    assert.equal((await page.evaluate("window.requests")).map((each) => relayRequestSchema.parse(each)).length, 2);
  });

  test(`${name}: its MCP server outside, on the pair that a run announced`, async (t) => {
    const [session] = await run({ message: "TEXT" });
    const env = {
      BROWSER_TOOL_RELAY_URL: session.relayUrl,
      BROWSER_TOOL_RELAY_SESSION_ID: session.sessionId,
      BROWSER_TOOL_RELAY_TOKEN: session.token,
    };
    const client = new Client({ name: "test", version: "1" });
    const args = [resolve("mcp-server")];
    await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" }));
    t.after(() => client.close());
    const snapshot = () => client.callTool({ name: "getFormSnapshot", arguments: {} });
    assert.match((await snapshot()).content[0].text, /\[NO_BROWSER\]/);
    await listen(await openForm(t), session);
    assert.equal((await snapshot()).structuredContent.fields[0].label, "Name");
  });
}

test("a rate limit on each of its requests does not end the connection", async (t) => {
  const [page, id] = [await openForm(t), await newChat({ tools: { browser: true } })];
  const refused = new Set();
  await page.route("**/v1/**", (route) => {
    const url = route.request().url();
    if (refused.has(url)) return route.continue();
    refused.add(url);
    return route.fulfill({ status: 429, json: { code: "rate_limit", detail: "Slow down." } });
  });
  await connect(page, id);
  const closed = page.evaluate("window.link.closed");
  assert.equal(await Promise.race([closed, say(id, fillForm)]), "I filled 4 fields.");
  assert.equal(refused.size, 5);
  await Promise.all([closed, page.evaluate("window.link.close()")]);
});

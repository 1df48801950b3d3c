import assert from "node:assert/strict";
import { test } from "node:test";
import { listen } from "../../../sdk/test/support/server.js";
import { button, ended, eventually, key, link, say, useConsole } from "../support.js";

const berth = useConsole();

test("what an agent, a file or a user wrote stays text", async (t) => {
  const asked = [];
  const remote = await listen((request, response) => (asked.push(request.url), response.end()));
  t.after(remote.stop);
  const script = `<script>alert(1)</script><img src=x onerror=alert(2)>`;
  const markdown = `${script}\n\n![pixel](${remote.url}/a.png) [click](javascript:alert(3)) [data](data:text/html,x) [here](#/sign-in/x) ${"*".repeat(400)}deep${"*".repeat(400)}`;
  const name = "<img src=x onerror=alert(4)>";
  const id = await berth.chat({ metadata: { title: script } });
  const put = (path, body) =>
    fetch(`${berth.server().url}/v1/chats/${id}/files/artifacts/${encodeURIComponent(path)}`, {
      method: "PUT",
      headers: { authorization: key },
      body,
    });
  await put(`${name}.md`, markdown);
  await put(
    "page.html",
    `<h1>A page</h1><script>document.body.remove()</script><img src="${remote.url}/b.png"><meta http-equiv="refresh" content="0;${remote.url}/c">`,
  );
  await put(
    "image.svg",
    `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>fetch("${remote.url}/d")</script><image href="${remote.url}/e.png"/></svg>`,
  );

  const page = await berth.open(t, `chats/${id}`);
  await say(page, `SAY ${JSON.stringify(markdown)}`);
  await ended(page, 1);
  assert.equal(await page.locator("iframe").count(), 0, "a page waits for a click");
  await button(page, "Preview").click();
  await page.locator("iframe").scrollIntoViewIfNeeded();
  await page.frameLocator("iframe").getByText("A page").waitFor();
  await page.getByAltText("image.svg").scrollIntoViewIfNeeded();
  await eventually("the image loads", () => page.getByAltText("image.svg").evaluate((img) => img.naturalWidth === 9));
  await page.locator(".artifact .markdown").waitFor();
  assert.equal(await page.getByRole("heading", { level: 1 }).innerText(), script);
  assert.ok((await page.locator(".markdown").first().innerText()).startsWith(script));
  assert.equal(await page.locator("figcaption bdi").first().innerText(), `${name}.md`);
  assert.deepEqual(await page.locator(".markdown a").allInnerTexts(), ["[Image: pixel]", "[Image: pixel]"]);
  assert.equal(await page.locator("main script, main img[src=x], .markdown img").count(), 0);

  // Opened by itself, it has no origin either.
  const alone = await page.context().newPage();
  await alone.goto(await page.getByAltText("image.svg").getAttribute("src"));
  assert.equal(await alone.evaluate(() => window.origin), "null");

  await say(page, "SHELL echo | tee -a artifacts/*.md");
  await ended(page, 2);
  await link(page, "Changes").click();
  await page.locator("summary", { hasText: name }).waitFor();
  assert.equal(await page.locator("main script, main img").count(), 0);
  assert.deepEqual(asked, []);

  const policy = (await fetch(berth.server().url)).headers.get("content-security-policy");
  assert.match(policy, /^default-src 'none'; script-src 'nonce-\w+';/);
  const parsesHtml = await alone.goto(berth.server().url).then(() =>
    alone
      .evaluate(() => void (document.body.innerHTML = "<b>"))
      .then(
        () => true,
        () => false,
      ),
  );
  assert.equal(parsesHtml, false);
});

// What keeps a page responsive is how little it holds, which unlike a time is the same on every machine.
const size = (page) => page.evaluate(() => [document.querySelectorAll("*").length, document.body.textContent.length]);

test("a chat of 50,000 events is whole, in few elements", async (t) => {
  const id = await berth.chat({ cli: "claude" });
  const page = await berth.open(t, `chats/${id}`);
  await say(page, "FAST 50000");
  await ended(page, 1);
  assert.ok((await berth.api("GET", `/v1/chats/${id}`)).last_seq > 50_000);
  await page.reload();
  await ended(page, 1);
  assert.equal((await page.locator(".markdown").textContent()).trim().split(/\s+/).length, 50_000);
  assert.ok((await size(page))[0] < 500);
});

test("of many steps and 10 MB of output, only the end is in the page", async (t) => {
  const id = await berth.chat({}, "SHELL echo start");
  // No CLI passes on that much, so the real log is stretched on its way to the page.
  const page = await berth.open(t);
  const log = await (
    await fetch(`${berth.server().url}/v1/chats/${id}/events`, { headers: { authorization: key } })
  ).text();
  const real = log
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const [started, finished] = ["tool.started", "tool.finished"].map((type) => real.find((e) => e.type === type));
  const steps = Array.from({ length: 25_000 }, (_, i) => [
    { ...started, id: `t${i}` },
    { ...finished, id: `t${i}` },
  ]).flat();
  const output = `${"0123456789".repeat(1_000_000)}the end`;
  const live = Array(1000).fill({ ...started, type: "tool.output", text: output.slice(0, 10_000) });
  const events = [real[0], ...steps, started, ...live, { ...finished, output }, real.at(-1)];
  const body = events.map((event, i) => `${JSON.stringify({ ...event, seq: i + 1 })}\n`).join("");
  await page.route("**/events?after=0&*", (route) => route.fulfill({ contentType: "application/x-ndjson", body }));
  await page.goto(`${berth.server().url}/#/chats/${id}`);
  await ended(page, 1);
  assert.ok((await page.locator(".output pre").last().textContent()).endsWith("the end"));
  const [elements, characters] = await size(page);
  assert.ok(elements < 3000 && characters < 50_000, `${elements} elements, ${characters} characters`);
  await button(page, "Show more of 24.9K earlier steps").click();
  const [saved] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "Download all" }).click(),
  ]);
  let bytes = 0;
  for await (const chunk of await saved.createReadStream()) bytes += chunk.length;
  assert.equal(bytes, output.length);
});

test("a small table that stands for a huge one stays text", async (t) => {
  const table = `${"|a".repeat(200)}|\n${"|-".repeat(200)}|\n${"x\n".repeat(320)}`;
  const page = await berth.open(t, `chats/${await berth.chat({}, `SAY ${JSON.stringify(table)}`)}`);
  await ended(page, 1);
  assert.ok((await size(page))[0] < 500);
});

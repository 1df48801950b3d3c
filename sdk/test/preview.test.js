// A preview in a frame of another site, in browsers that block third-party cookies.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { launchChromium, launchFirefox } from "./support/browsers.js";
import { eventually, listen, useBerth } from "./support/server.js";

const refuseAll = { "network.cookie.cookieBehavior": 1, "network.cookie.cookieBehavior.optInPartitioning": false };
const browsers = [
  { name: "Chromium", launch: () => launchChromium("--test-third-party-cookie-phaseout"), keepsOrigin: true },
  { name: "Firefox", launch: () => launchFirefox({ "network.cookie.cookieBehavior": 5 }), keepsOrigin: true },
  { name: "Firefox, with no partitioned cookies either", launch: () => launchFirefox(refuseAll), keepsOrigin: false },
];

// Each app tells the page that frames it what it sees, since Playwright cannot look into all of Firefox's frames.
const files = {
  "package.json": "{}",
  "index.html": `<!doctype html><script type="module" src="/main.js"></script>`,
  "word.js": `export default "first";`,
  "main.js": `import word from "./word.js";
    const tell = (word) => parent.postMessage({ word, url: location.href, life: performance.timeOrigin }, "*");
    tell(word);
    import.meta.hot.accept("./word.js", (module) => tell(module.default));
    onmessage = () => {
      history.pushState(null, "", "/next?a=1");
      fetch("/nope.json", { method: "POST" });
      throw new Error("It broke.");
    };`,
  "site/report.html": `<link rel="stylesheet" href="style.css"><script src="chart.js"></script>`,
  "site/style.css": "html { color: rgb(1, 2, 3) }",
  "site/chart.js": `parent.postMessage({ word: getComputedStyle(document.documentElement).color }, "*");`,
};

const berth = useBerth();
let ours, theirs, chat;

async function api(method, path, body) {
  const reply = await berth.api(method, chat + path, body);
  const text = await reply.text();
  assert.ok(reply.ok, text);
  return text;
}
const sh = (script, ...args) => api("POST", "/exec", { cmd: "sh", args: ["-ec", script, ...args] });
const write = (name, content) => sh(`mkdir -p site; printf %s "$1" > "$0"`, name, content);
const preview = async (options) =>
  JSON.parse(await api("POST", "/previews", { embed_origins: [ours.url], ...options }));

before(async () => {
  const page = `<!doctype html><script>heard = []; onmessage = ({ data }) => heard.push(data)</script><iframe></iframe>`;
  const host = (_, reply) => reply.setHeader("content-type", "text/html").end(page);
  [ours, theirs] = await Promise.all([listen(host), listen(host)]);
});
after(() => Promise.all([ours.stop(), theirs.stop()]));

test("a chat with a Vite app", async () => {
  const services = [{ name: "web", cmd: "node_modules/.bin/vite", port: 5173 }];
  chat = `/v1/chats/${(await (await berth.api("POST", "/v1/chats", { services })).json()).id}`;
  for (const [name, content] of Object.entries(files)) await write(name, content);
  assert.match(await sh("npm install --no-audit --no-fund vite@8.4.6"), /"exit_code":0/);
  assert.match(await api("POST", "/turns", { message: "TEXT" }), /"status":"completed"/);
});

for (const { name, launch, keepsOrigin } of browsers) {
  describe(name, () => {
    let browser, page;
    before(async () => {
      browser = await launch();
      page = await browser.newPage();
      await write("word.js", files["word.js"]);
    });
    after(() => browser?.close());

    async function frame(site, url) {
      await page.goto(site.url);
      await page.evaluate((src) => {
        const frame = document.querySelector("iframe");
        return new Promise((resolve) => Object.assign(frame, { src, onload: () => resolve() }));
      }, url);
    }
    const heard = () => page.evaluate("heard");
    const hears = (key, value) =>
      eventually(`the frame says ${value}`, async () => (await heard()).find((message) => message[key] === value));

    test("it opens its path, and reloads hot", async () => {
      const { url } = await preview({ port: 5173, path: "/shop" });
      await frame(ours, url);
      const first = await hears("word", "first");
      const { origin, pathname } = new URL(first.url);
      assert.deepEqual([origin === new URL(url).origin, pathname], [keepsOrigin, "/shop"]);
      let edits = 0; // One that comes before the page's socket is open is not announced.
      const second = await eventually("the edit shows", async () => {
        await write("word.js", `export default "second"; // ${edits++}`);
        return (await heard()).find(({ word }) => word === "second");
      });
      assert.equal(second.life, first.life);
      assert.ok(!(await heard()).some((message) => message.berth), "it reports nothing unasked");
    });

    test("it reports its path, errors and failed requests", async () => {
      await frame(ours, (await preview({ port: 5173, report_errors: true })).url);
      await Promise.all([hears("word", "second"), hears("type", "path")]);
      await page.evaluate(`frames[0].postMessage("break", "*")`);
      assert.equal((await hears("type", "error")).message, "It broke.");
      await hears("path", "/next?a=1");
      const request = { berth: "preview", type: "request", method: "POST", url: "/nope.json", status: 404 };
      assert.deepEqual(await hears("type", "request"), request);
    });

    test("a folder has its styles and scripts, and no other site can frame it", async () => {
      const { url } = await preview({ dir: "site", path: "/report.html" });
      await frame(ours, url);
      await hears("word", "rgb(1, 2, 3)");

      await frame(theirs, url); // The page's script would have run before the frame has loaded.
      await page.evaluate(`postMessage({ word: "last" })`);
      await hears("word", "last");
      assert.deepEqual(await heard(), [{ word: "last" }]);
    });
  });
}

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { after, afterEach, before } from "node:test";
import { executionReportSchema, snapshotFieldSchema } from "@giselles-ai/browser-tool";
import { launchChromium, launchFirefox } from "./browsers.js";

const dist = new URL("../../dist/", import.meta.url);

export const inFirefox = process.env.BERTH_TEST_BROWSER === "firefox";

export const fill = (fieldId, value) => ({ action: "fill", fieldId, value });
export const select = (fieldId, value) => ({ action: "select", fieldId, value });
export const click = (fieldId) => ({ action: "click", fieldId });

/** The report of so many actions that all applied. */
export const applied = (count) => ({ applied: count, skipped: 0, warnings: [] });

/** Asserts how many actions applied, and that the rest were skipped for these reasons. */
export function assertSkipped(report, count, ...reasons) {
  assert.deepEqual([report.applied, report.skipped], [count, reasons.length], report.warnings.join("\n"));
  assert.equal(report.warnings.length, reasons.length);
  reasons.forEach((reason, i) => assert.match(report.warnings[i], reason));
}

/**
 * Gives the tests of this process a browser and two loopback origins. `open(body)` loads a page with the built library, unbundled,
 * as `window.berth`. A test fails if its page throws, or if upstream's schemas refuse a snapshot or a report.
 */
function usePages() {
  const files = new Map();
  const servers = [createServer(respond), createServer(respond)];
  let browser;
  let context;
  let pages = [];
  const idle = []; // A new tab costs far more than a new document in an old one.

  async function respond(request, response) {
    const { pathname } = new URL(request.url, "http://127.0.0.1");
    const body = files.get(pathname) ?? (await readFile(new URL(`.${pathname}`, dist)).catch(() => undefined));
    const type = pathname.endsWith(".js") ? "text/javascript" : "text/html";
    if (!files.has(pathname)) response.setHeader("cache-control", "max-age=3600"); // the library's modules
    response.writeHead(body === undefined ? 404 : 200, { "content-type": `${type}; charset=utf-8` }).end(body);
  }

  /** Returns the URL of `body`. Extension "js" makes it a script. */
  function serve(body, { extension = "html", otherOrigin = false } = {}) {
    const path = `/${files.size}.${extension}`;
    files.set(path, body);
    return `http://127.0.0.1:${servers[otherOrigin ? 1 : 0].address().port}${path}`;
  }

  async function open(body) {
    const page = idle.pop() ?? (await context.newPage());
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    pages.push({ page, errors });
    const script = `<script type="module">import * as berth from "/browser/index.js"; window.berth = berth;</script>`;
    await page.goto(serve(`<!doctype html><html><head>${script}</head><body>${body}</body></html>`));

    async function snapshot(options) {
      const fields = await page.evaluate((options) => window.berth.snapshot(options), options);
      for (const field of fields) snapshotFieldSchema.parse(field);
      return fields;
    }

    return {
      page,
      errors,
      snapshot,
      async execute(actions, options) {
        const report = await page.evaluate((args) => window.berth.execute(...args), [actions, options]);
        return executionReportSchema.parse(report);
      },
      /** Like `execute`, with the keys that upstream lacks. */
      report: (actions, options) => page.evaluate((args) => window.berth.execute(...args), [actions, options]),
      labels: async (options) => (await snapshot(options)).map((field) => field.label),
      ids: async (options) => (await snapshot(options)).map((field) => field.fieldId),
      /** Reads controls without the library. */
      values: (selector = "input, textarea, select") =>
        page
          .locator(selector)
          .evaluateAll((all) => all.map((one) => (/checkbox|radio/.test(one.type) ? one.checked : one.value))),
    };
  }

  before(async () => {
    await Promise.all(servers.map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
    process.env.TZ = "America/Los_Angeles"; // Midnight in UTC is the day before here.
    browser = await (inFirefox ? launchFirefox() : launchChromium());
    context = await browser.newContext();
  });
  afterEach(async () => {
    const opened = pages;
    pages = [];
    for (const { page } of opened) idle.push(page.removeAllListeners("pageerror"));
    assert.deepEqual(
      opened.flatMap(({ errors }) => errors),
      [],
    );
  });
  after(async () => {
    await browser?.close();
    for (const server of servers) server.close();
  });

  return { open, serve };
}

export const { open, serve } = usePages();

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { giselle } from "../dist/giselle/index.js";
import { Agent, BerthClient, berth } from "../dist/index.js";
import { berthFetch } from "../dist/vercel.js";
import { listen } from "./support/server.js";

process.env.BERTH_TOKEN = "the-operators";

const prompt = [{ role: "user", content: [{ type: "text", text: "Hello" }] }];
const dirty = () => Agent.create("codex", { snapshotId: "default" }).setAgentMd("Be brief.");

/** The keys that `use` sends to a server which refuses everything. */
async function keysSent(t, use) {
  const keys = new Set();
  const server = await listen((request, response) => {
    keys.add(request.headers.authorization);
    response.writeHead(401).end();
  });
  t.after(server.stop);
  await use(server.url).catch(() => undefined);
  return [...keys];
}

const ways = {
  BerthClient: (options) => new BerthClient(options).server(),
  "Agent.prepare": (options) => dirty().prepare(options),
  "the provider": (options) => berth(options).doGenerate({ prompt }),
  "the provider's build": (options) => berth({ ...options, agent: dirty() }).doGenerate({ prompt }),
  berthFetch: (options) =>
    berthFetch(options)("https://vercel.com/api/v1/sandboxes", { headers: { authorization: "Vercel's" } }),
};

for (const [name, way] of Object.entries(ways)) {
  describe(name, () => {
    test("takes BERTH_TOKEN when no token is named", async (t) => {
      assert.deepEqual(await keysSent(t, (baseUrl) => way({ baseUrl })), ["Bearer the-operators"]);
    });

    test("sends no key for a token that is missing", async (t) => {
      for (const token of [undefined, null, ""]) {
        assert.deepEqual(await keysSent(t, (baseUrl) => way({ baseUrl, token })), [undefined]);
      }
    });
  });
}

test("a header that is named but missing is not filled from BERTH_TOKEN either", async (t) => {
  const headers = { Authorization: undefined };
  for (const use of [
    (baseUrl) => new BerthClient({ baseUrl, headers: () => headers }).server(),
    (baseUrl) => berth({ baseUrl }).doGenerate({ prompt, headers }),
    (cloudApiUrl) => giselle({ cloudApiUrl, headers }).doGenerate({ prompt }),
    (cloudApiUrl) => giselle({ cloudApiUrl }).doGenerate({ prompt, headers }),
    (cloudApiUrl) => giselle({ cloudApiUrl, headers, agent: dirty() }).doGenerate({ prompt }),
  ]) {
    assert.deepEqual(await keysSent(t, use), [undefined], String(use));
  }
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText } from "ai";
import { sdk } from "../support/packed.js";
import { key, unique } from "../support/server.js";
import { server } from "../support/shared-server.js";

const connection = (fetch) => ({ baseUrl: server.url, token: key, fetch });

test("the provider's user, provider and budget reach the chat, and its cost comes back", async () => {
  const [chatId, ann, bob] = [unique(), `${unique()}-ann`, `${unique()}-bob`];
  const generate = (chat, user) =>
    generateText({
      model: sdk.berth({ ...connection(), chat: { model: "priced", ...chat } }),
      providerOptions: { berth: { chatId, user } },
      prompt: "TEXT",
    });
  const first = await generate({ user: ann });
  assert.deepEqual([first.providerMetadata.berth.cost_usd, first.usage.inputTokenDetails.cacheWriteTokens], [0.11, 0]);
  await generate({ user: ann, provider: "openai", budget: { chat_usd: 0.2 } }, bob);
  await assert.rejects(generate({}), { code: "budget_exceeded" });

  let pages = 0;
  const client = new sdk.BerthClient(connection((url, init) => (pages++, fetch(`${url}&limit=1`, init))));
  const filter = { chat: chatId, model: "priced", groupBy: ["user", "provider"], from: new Date(0) };
  const rows = (await client.usage(filter)).map((row) => `${row.user} ${row.provider} ${row.cost_usd}`);
  assert.deepEqual([rows, pages], [[`${ann} openai 0.11`, `${bob} openai 0.11`], 3]);
  assert.match(await (await client.usageCsv(filter)).text(), new RegExp(`^tenant,.*\n.*,${ann},.*\n.*,${bob},`));
  assert.equal((await new sdk.BerthClient(connection()).chat(chatId).get()).provider, "openai");
});

test("a message's traceparent goes in place of the connection's", async () => {
  const seen = [];
  const record = async (_, { headers }) => (seen.push(headers.traceparent), Response.json({}));
  const chat = new sdk.BerthClient({ ...connection(record), headers: { traceparent: "general" } }).chat("a");
  await chat.post("Hello");
  await chat.post("Hello", { traceparent: "own" });
  await assert.rejects(chat.send("Hello", { traceparent: "own" }).next(), { code: "not_berth" });
  assert.deepEqual(seen, ["general", "own", "own"]);
});

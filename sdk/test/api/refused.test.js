// A call of the provider runs under its own settings, and one that is refused changes nothing.
import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText } from "ai";
import { z } from "zod";
import { sdk } from "../support/packed.js";
import { key, unique } from "../support/server.js";
import { server } from "../support/shared-server.js";

const connection = () => ({ baseUrl: server.url, token: key });
const client = () => new sdk.BerthClient(connection());
const ask = (chatId, options, { messageId, ...config } = {}) =>
  generateText({
    model: sdk.berth({ ...connection(), ...config }),
    providerOptions: { berth: { chatId, messageId } },
    ...options,
  });

const tooLong = "x".repeat(1_000_001);
const withLargeFile = (text) => ({
  messages: [
    {
      role: "user",
      content: [
        { type: "text", text },
        { type: "file", filename: "large.bin", mediaType: "application/octet-stream", data: new Uint8Array(11 << 20) },
      ],
    },
  ],
});
const files = async (chat) => (await chat.exec({ cmd: "find", args: ["-type", "f"] })).stdout;

/** Makes a call, and returns which of `marks` the model was given. */
async function given(chatId, marks, options, config) {
  const prompt = unique();
  await ask(chatId, { prompt, ...options }, config);
  return marks.filter((mark) => server.modelCalls(prompt)[0].body.includes(mark));
}

test("instructions that are not a call's stay", async () => {
  const [own, system] = [unique(), unique()];
  const chat = await client().newChat({ instructions: own });
  assert.deepEqual(await given(chat.id, [own], {}), [own]);
  const config = { chat: { instructions: own } };
  assert.deepEqual(await given(chat.id, [own, system], { system }, config), [own, system]);
  assert.deepEqual(await given(chat.id, [own, system], {}, config), [own]);
});

test("a refused message changes no setting, cancels no turn and leaves no upload", async () => {
  const [chat, system] = [client().chat(unique()), unique()];
  await ask(chat.id, { prompt: "FORM", tools: { getFormSnapshot: { inputSchema: z.object({}) } } });
  const { metadata } = await chat.get();
  await assert.rejects(ask(chat.id, { system, ...withLargeFile(tooLong) }), { name: "BerthError" });
  assert.deepEqual([(await chat.get()).metadata, (await chat.calls()).length, await files(chat)], [metadata, 1, ""]);
  assert.deepEqual(await given(chat.id, [system], {}), []);
  assert.equal((await chat.turn(1)).status, "cancelled");
});

test("a chat that was made for a refused message is deleted", async () => {
  const chat = client().chat(unique());
  await assert.rejects(ask(chat.id, { system: "Be brief.", prompt: tooLong }), { name: "BerthError" });
  await assert.rejects(chat.get(), { code: "chat_not_found" });
});

test("a message that is sent twice leaves one copy of its upload", async () => {
  const chat = client().chat(unique());
  for (let repeat = 0; repeat < 2; repeat++) await ask(chat.id, withLargeFile("TEXT"), { messageId: "m" });
  assert.deepEqual([(await chat.get()).turns, await files(chat)], [1, "./uploads/large.bin\n"]);
});

test("a later call's settings reach a chat that is there already", async () => {
  const id = unique();
  const agent = { type: "codex" };
  await ask(id, { prompt: "TEXT" }, { agent });
  const { content } = await ask(id, { prompt: "SHELL touch ran" }, { agent, chat: { approvals: "always" } });
  assert.ok(content.some(({ type }) => type === "tool-approval-request"));
  assert.equal(await files(client().chat(id)), "");
  await assert.rejects(ask(id, { prompt: "TEXT", maxRetries: 0 }, { agent: "clerk" }), { code: "chat_exists" });
});

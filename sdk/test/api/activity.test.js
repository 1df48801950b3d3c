// Subagents, diffs, effort and the context, through the client, the provider and useChat's route.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as sdk from "../../dist/index.js";
import { key } from "../support/server.js";
import { server as berth } from "../support/shared-server.js";
import { aiVersions } from "../support/versions.js";

const connection = () => ({ baseUrl: berth.url, token: key });
const headers = { authorization: `Bearer ${key}` };
const message = "SUBAGENT WRITE /workspace/note.txt hi";
const newChat = () => new sdk.BerthClient(connection()).newChat({ cli: "claude" });

test("the provider nests a subagent's work, and takes an effort", async () => {
  const { generateText } = await import("ai");
  const chat = await newChat();
  const options = { model: sdk.berth(connection()), providerOptions: { berth: { chatId: chat.id } } };
  const { toolCalls, text, providerMetadata } = await generateText({ ...options, prompt: message });
  const [call, edit, words] = toolCalls;
  assert.equal(edit.providerMetadata.berth.parent_id, call.toolCallId);
  assert.match(edit.providerMetadata.berth.diff, /^\+\+\+ b\/note.txt\n.*\n\+hi$/m);
  assert.deepEqual([words.toolName, words.input.parent_id], ["subagent", call.toolCallId]);
  assert.ok(text.startsWith("Tool said: ") && !text.startsWith(words.input.text), text);
  assert.equal(providerMetadata.berth.context.used_tokens, 110);
  assert.equal((await generateText({ ...options, reasoning: "xhigh", prompt: "EFFORT" })).text, "Effort: xhigh");
});

for (const version of aiVersions) {
  test(`${version}: useChat's stream and its history have the same nested work, and no compaction`, async () => {
    const { DefaultChatTransport, readUIMessageStream } = await import(version);
    const chat = await newChat();
    const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: message }] }];
    const transport = new DefaultChatTransport({ api: `${berth.url}/v1/ai/chat`, headers });
    const stream = await transport.sendMessages({ chatId: chat.id, trigger: "submit-message", messages });
    let answer, end;
    for await (answer of readUIMessageStream({ stream, terminateOnError: true }));
    for await (end of chat.compact());
    const stored = (await (await fetch(`${berth.url}/v1/ai/chat/${chat.id}/messages`, { headers })).json()).messages;
    assert.deepEqual([stored.length, stored[1].metadata.context], [2, end.context]);
    for (const { parts } of [answer, stored[1]]) {
      const [call, edit, words] = parts.filter((part) => part.type !== "step-start");
      assert.equal(edit.callProviderMetadata.berth.parent_id, call.toolCallId);
      assert.match(edit.callProviderMetadata.berth.diff, /^\+hi$/m);
      assert.deepEqual([words.type, words.data.parent_id], ["data-subagent", call.toolCallId]);
    }
  });
}

import assert from "node:assert/strict";
import { test } from "node:test";
import { z } from "zod";
import { sdk } from "../support/packed.js";
import { key, unique } from "../support/server.js";
import { server } from "../support/shared-server.js";
import { aiVersions, newestOnly } from "../support/versions.js";

const model = () => sdk.berth({ baseUrl: server.url, token: key });
const schema = z.object({ name: z.string() });
const ada = { name: "Ada" };

for (const version of aiVersions) {
  const { Output, generateObject, generateText, streamObject, streamText, readUIMessageStream } = await import(version);

  test(`${version}: objects and arrays are the turn's result, whatever else the agent says`, async () => {
    const inChat = { model: model(), providerOptions: { berth: { chatId: unique() } } };
    const prompt = `MISFIT 1 ${JSON.stringify(ada)}`;
    const generated = await generateText({ ...inChat, prompt, output: Output.object({ schema }) });
    assert.deepEqual([generated.output, generated.usage.inputTokens], [ada, 200]);
    assert.deepEqual((await generateObject({ ...inChat, prompt, schema })).object, ada);

    const streamed = streamObject({ ...inChat, prompt, schema });
    for await (const partial of streamed.partialObjectStream) assert.deepEqual(partial, ada);
    assert.deepEqual(await streamed.object, ada);

    const elements = `RESULT ${JSON.stringify({ elements: [ada] })}`;
    const list = streamText({ ...inChat, prompt: elements, output: Output.array({ element: schema }) });
    assert.deepEqual(await list.output, [ada]);
    await assert.rejects(generateObject({ ...inChat, prompt: "RESULT {}", schema }), { code: "result_invalid" });
  });

  newestOnly(version)("the provider plans, and a regenerated plan stays one", async () => {
    const chatId = unique();
    const options = (berth) => ({ model: model(), providerOptions: { berth: { chatId, ...berth } } });
    const { toolCalls } = await generateText({ ...options(), prompt: "PLAN read" });
    assert.deepEqual(toolCalls.at(-1).input, { steps: [{ text: "read", status: "completed" }] });
    const planned = await generateText({ ...options({ mode: "plan", messageId: "m" }), prompt: "SHELL touch a" });
    assert.match(planned.text, /Read-only file system/);

    const { DefaultChatTransport } = await import(version);
    const headers = { authorization: `Bearer ${key}` };
    const transport = new DefaultChatTransport({ api: `${server.url}/v1/ai/chat`, headers });
    async function send(trigger, id, text) {
      const messages = [{ id, role: "user", parts: [{ type: "text", text }] }];
      const stream = await transport.sendMessages({ chatId, trigger, messages });
      let last;
      for await (last of readUIMessageStream({ stream }));
      return last;
    }
    assert.match(JSON.stringify(await send("regenerate-message", "m", "SHELL touch a")), /Read-only file system/);

    const plans = ({ parts }) => parts.filter(({ type }) => type === "data-plan");
    const live = plans(await send("submit-message", "n", "PLAN write"));
    assert.deepEqual(live, [
      { type: "data-plan", id: "plan", data: { steps: [{ text: "write", status: "completed" }] } },
    ]);
    const stored = await (await fetch(`${server.url}/v1/ai/chat/${chatId}/messages`, { headers })).json();
    assert.deepEqual(plans(stored.messages.at(-1)), live);
  });
}

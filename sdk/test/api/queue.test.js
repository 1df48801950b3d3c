// The queue and questions, through the client and the provider.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as sdk from "../../dist/index.js";
import { eventually, key } from "../support/server.js";
import { server as berth } from "../support/shared-server.js";
import { aiVersions } from "../support/versions.js";

const connection = () => ({ baseUrl: berth.url, token: key });
const newChat = (options) => new sdk.BerthClient(connection()).newChat(options);
const textOf = (events) => events.map((event) => (event.type === "text.delta" ? event.text : "")).join("");

async function all(events) {
  const list = [];
  for await (const event of events) list.push(event);
  return list;
}

/** A chat whose first turn waits for the answer to a question. */
async function asking(cli) {
  const chat = await newChat({ cli, tools: { questions: true } });
  for await (const event of chat.send("ASK Which colour? red | blue")) if (sdk.isQuestion(event)) break;
  return chat;
}

test("the client posts, lists, withdraws and follows messages, and answers questions", async () => {
  const chat = await asking();
  const dropped = await chat.post({ message: "SAY no", message_id: "a/b c" });
  const kept = await chat.post("SAY yes", { idempotencyKey: "k" });
  assert.equal((await chat.post("SAY yes", { idempotencyKey: "k" })).id, kept.id);
  assert.deepEqual(await chat.queue(), [dropped, kept]);
  await chat.withdraw(dropped.id);
  await assert.rejects(all(chat.followMessage(dropped)), { code: "message_withdrawn" });

  const [{ id, input }] = await chat.questions();
  const { output } = await chat.answerQuestions(id, { [input.questions[0].id]: "blue" });
  assert.deepEqual(Object.values(output.answers), [["blue"]]);
  const events = await all(chat.followMessage(kept));
  assert.deepEqual([events[0].type, textOf(events), (await chat.posted(kept.id)).turn], ["turn.started", "yes", 2]);
  await assert.rejects(chat.withdraw(kept.id), { code: "message_started" });
});

test("with whenBusy the provider waits its turn, and an abort takes back only its own message", async () => {
  const { generateText, streamText } = await import("ai");
  const chat = await asking();
  const call = {
    model: sdk.berth({ ...connection(), whenBusy: "queue" }),
    providerOptions: { berth: { chatId: chat.id } },
  };
  const abort = new AbortController();
  const aborted = streamText({ ...call, prompt: "SAY no", abortSignal: abort.signal }).consumeStream();
  await eventually("it waits", async () => (await chat.queue()).length === 1);
  abort.abort();
  await aborted;
  await eventually("it is withdrawn", async () => (await chat.queue()).length === 0);

  const result = generateText({ ...call, prompt: "SAY yes" });
  await eventually("the next waits", async () => (await chat.queue()).length === 1);
  await chat.answer((await chat.questions())[0].id, { error: "No." });
  assert.equal((await result).text, "yes");
  assert.deepEqual([(await chat.turn(1)).status, (await chat.get()).turns], ["completed", 2]);
});

test("a call of the provider that steers shows the turn from there, whatever its system prompt", async () => {
  const { generateText } = await import("ai");
  const chat = await asking("gemini"); // which takes a steer as soon as a tool ends
  const providerOptions = { berth: { chatId: chat.id, whenBusy: "steer" } };
  const result = generateText({
    model: sdk.berth(connection()),
    system: "Be brief.",
    prompt: "SAY yes",
    providerOptions,
  });
  await eventually("it waits", async () => (await chat.queue()).length === 1);
  await chat.answer((await chat.questions())[0].id, { error: "No." });
  assert.deepEqual([(await result).text, (await chat.get()).turns], ["yes", 1]);
});

for (const version of aiVersions) {
  test(`${version}: the provider gives a question as a tool call, and ends the step if it has no such tool`, async () => {
    const ai = await import(version);
    const model = sdk.berth({ ...connection(), chat: { tools: { questions: true } } });
    const call = { model, prompt: "ASK Which colour? red | blue", stopWhen: ai.stepCountIs(3) };
    const execute = ({ questions: [{ id, options }] }) => ({ answers: { [id]: `dark ${options[1].label}` } });
    const tools = { askUser: { inputSchema: ai.jsonSchema({ type: "object" }), execute } };
    const answered = await ai.generateText({ ...call, tools });
    assert.match(answered.text, /dark blue/);
    const names = (result) => result.steps.flatMap((step) => step.toolCalls.map((each) => each.toolName));
    assert.deepEqual(names(answered), ["askUser"]);

    const left = await ai.generateText(call);
    assert.deepEqual([names(left), left.finishReason], [["askUser"], "tool-calls"]);
    const chat = new sdk.BerthClient(connection()).chat(left.providerMetadata.berth.chatId);
    assert.equal((await chat.questions())[0].id, left.toolCalls[0].toolCallId);
    await chat.delete();
  });
}

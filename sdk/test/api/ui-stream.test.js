// The AI SDK's own chat client, which useChat wraps, straight at berth.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ChatConnection } from "../../dist/react/connection.js";
import { splitAtSteers } from "../../dist/react/steers.js";
import { transportOf } from "../../dist/react/transport.js";
import { eventually, greeting, key, limitedFetch, recordingProxy, unique } from "../support/server.js";
import { server as berth } from "../support/shared-server.js";
import { aiVersions, newestOnly } from "../support/versions.js";

const modelCalls = (mark) => berth.modelCalls(mark).length;
const plain = (value) => JSON.parse(JSON.stringify(value));
const stored = async (id) => (await berth.api("GET", `/v1/ai/chat/${id}/messages`)).json();
const textOf = (message) => message.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
const files = async (id) => (await (await berth.api("GET", `/v1/chats/${id}/files`)).json()).files.map((f) => f.path);

/** What a message shows. Versions of the AI SDK differ in the other keys that they keep. */
const shown = (messages) =>
  plain(messages).map(({ id, role, parts }) => ({
    id,
    role,
    parts: parts.map(({ type, text, state, toolCallId, input, output, errorText }) =>
      plain({ type, text, state, toolCallId, input, output: output?.url ? output.path : output, errorText }),
    ),
  }));

for (const version of aiVersions) {
  const ai = await import(version);
  const testOnce = newestOnly(version);

  function newChat({ id = unique(), messages = [], body, headers, fetch: through = fetch, ...options } = {}) {
    const posts = [];
    const state = {
      messages,
      status: "ready",
      pushMessage: (message) => (state.messages = [...state.messages, message]),
      replaceMessage: (at, message) => (state.messages = state.messages.with(at, state.snapshot(message))),
      snapshot: (value) => structuredClone(value),
    };
    const transport = new ai.DefaultChatTransport({
      api: `${berth.url}/v1/ai/chat`,
      headers: { authorization: `Bearer ${key}`, ...headers },
      body,
      fetch: (url, init) => (init.body && posts.push(init.body), through(url, init)),
    });
    const sendAutomaticallyWhen = (all) =>
      ai.lastAssistantMessageIsCompleteWithToolCalls(all) ||
      ai.lastAssistantMessageIsCompleteWithApprovalResponses(all);
    const chat = new (class extends ai.AbstractChat {})({ id, state, transport, sendAutomaticallyWhen, ...options });
    const finished = () =>
      eventually("the turn has ended", () => chat.error ?? (chat.lastMessage.metadata && chat.status === "ready"));
    return Object.assign(chat, { posts, finished: async () => (await finished(), assert.ifError(chat.error)) });
  }

  describe(version, () => {
    test("text, reasoning, commands, attachments and artifacts; and the same from the stored history", async () => {
      const chat = newChat({ body: { cli: "claude", instructions: "Be brief.", appKey: 1 } });
      await chat.sendMessage({ text: "THINK" });
      const file = { type: "file", filename: "../in.txt", mediaType: "text/plain", url: "data:text/plain;base64,aGk=" };
      await chat.sendMessage({ files: [file, file] });
      await chat.sendMessage({ text: "SHELL mkdir artifacts; cat uploads/* > artifacts/out.txt; exit 1" });
      await chat.finished();
      assert.equal(chat.posts.length, 3, "a turn that ends on a command causes no further POST");
      const [, thought, , , , command] = chat.messages;
      assert.deepEqual(
        thought.parts.map((part) => part.type),
        ["step-start", "reasoning", "text"],
      );
      assert.equal(command.parts[1].state, "output-error");
      assert.equal(await (await fetch(command.parts.at(-1).output.url)).text(), "hihi");
      const { messages } = await stored(chat.id);
      assert.deepEqual(shown(messages), shown(chat.messages));
      assert.equal(await (await fetch(messages[2].parts[1].url)).text(), "hi");
      await ai.validateUIMessages({ messages });

      await chat.sendMessage({ text: "ERR401" });
      assert.match(chat.error.message, /scripted 401/);
    });

    test("a question is a tool part, and a steer is the user's, in its place; redoing it keeps what came before", async () => {
      const chat = newChat({ body: { cli: "gemini", tools: { questions: true } } });
      const question = "ASK Which colour? red | blue";
      await chat.sendMessage({ text: question });
      const { type, toolCallId, input } = chat.lastMessage.parts.at(-1);
      assert.equal(type, "tool-askUser");
      await berth.api("POST", `/v1/chats/${chat.id}/messages`, {
        message: "SAY one",
        message_id: "s",
        when_busy: "steer",
      });
      await chat.addToolOutput({
        tool: "askUser",
        toolCallId,
        output: { answers: { [input.questions[0].id]: ["red"] } },
      });
      await chat.finished();
      const { messages } = await stored(chat.id);
      assert.deepEqual(shown(messages), shown(splitAtSteers(chat.messages)));
      const said = (messages) => messages.map((message) => `${message.role}: ${textOf(message)}`);
      const [asked, reply, ...steered] = said(messages);
      assert.deepEqual([asked, ...steered], [`user: ${question}`, "user: SAY one", "assistant: one"]);
      assert.match(reply, /^assistant: ($|Tool said)/); // The model may get the answer a step before the steer.
      await ai.validateUIMessages({ messages });
      if (version !== "ai") return;

      const reloaded = newChat({ id: chat.id, messages });
      await reloaded.regenerate();
      assert.deepEqual(said((await stored(chat.id)).messages)[0], `user: ${question}\n\nSAY one`);
      await reloaded.sendMessage({ text: "SAY two", messageId: "s" });
      const users = (await stored(chat.id)).messages.filter(({ role }) => role === "user");
      assert.deepEqual([said(users), users[0].id], [[`user: ${question}\n\nSAY two`], messages[0].id]);
      await berth.api("DELETE", `/v1/chats/${chat.id}`);
    });

    test("a retried reply is said once; of one that differs the history has only the last", async () => {
      const chat = newChat({ body: { cli: "claude" } });
      await chat.sendMessage({ text: `FLAKY 1 CUT ${unique()}` });
      assert.deepEqual([textOf(chat.lastMessage), chat.lastMessage.metadata.status], [greeting, "completed"]);
      await chat.sendMessage({ text: `FLAKY 1 WAVER ${unique()}` });
      await chat.finished();
      assert.ok(textOf(chat.lastMessage).endsWith(`\n\n${greeting}`), "with no reset, it is a new paragraph");
      const { messages } = await stored(chat.id);
      assert.deepEqual([textOf(messages[1]), textOf(messages[3])], [greeting, greeting]);
    });

    test("a reply that is cut short or refused keeps its text, and is no error", async () => {
      for (const [text, reason] of [
        ["LENGTH", "length"],
        ["REFUSE", "content-filter"],
      ]) {
        const reasons = [];
        const chat = newChat({ onFinish: ({ finishReason }) => reasons.push(finishReason) });
        await chat.sendMessage({ text });
        await chat.finished();
        const { status, finish_reason, error } = chat.lastMessage.metadata;
        assert.deepEqual(
          [reasons, status, finish_reason, error.code],
          [[reason], "failed", reason.replace("-", "_"), "model_error"],
        );
        assert.notEqual(textOf(chat.lastMessage), "");
        const { messages } = await stored(chat.id);
        assert.deepEqual([shown(messages), messages[1].metadata], [shown(chat.messages), chat.lastMessage.metadata]);
        const resumed = await berth.api("GET", `/v1/ai/chat/${chat.id}/stream`, undefined, { "last-event-id": "1" });
        assert.match(await resumed.text(), new RegExp(`"finishReason":"${reason}"`));
      }
    });

    testOnce("the hook's connection waits out a rate limit, but for a new message", async () => {
      const id = unique();
      const limited = limitedFetch(() => true, "id: 1\n\n");
      const connection = new ChatConnection({ chatId: id, baseUrl: berth.url, getToken: () => key, fetch: limited });
      const chat = newChat({ id, fetch: (_, init) => connection.fetch(init) });
      await chat.sendMessage({ text: "hi" });
      assert.equal(chat.error.code, "rate_limit");
      await chat.sendMessage();
      await chat.finished();
      assert.deepEqual(shown(await connection.history()), shown(chat.messages));
      assert.equal(limited.refused.length, 3);
    });

    test("client tools; a repeat calls no model; a reload runs only what is pending", async () => {
      const [mark, body] = [unique(), { tools: { browser: true } }];
      const ran = [];
      const onToolCall = ({ toolCall }) => void ran.push(toolCall);
      const first = newChat({ body, onToolCall });
      await first.sendMessage({ text: `${mark} FORM` });
      await first.addToolOutput({ toolCallId: ran[0].toolCallId, output: { fields: [] } });
      await eventually("the second call", () => ran.length === 2 && first.status === "ready");

      const chat = newChat({ id: first.id, messages: (await stored(first.id)).messages, onToolCall });
      await chat.resumeStream();
      assert.deepEqual(
        ran.map((call) => call.toolName),
        ["getFormSnapshot", "executeFormActions", "executeFormActions"],
      );
      await chat.addToolOutput({ toolCallId: ran[2].toolCallId, state: "output-error", errorText: "Locked." });
      await chat.finished();
      assert.match(textOf(chat.lastMessage), /Locked\./);
      assert.deepEqual(shown((await stored(chat.id)).messages), shown(chat.messages));
      assert.deepEqual([first.posts.length, chat.posts.length], [2, 1]);

      for (const post of [...first.posts, ...chat.posts]) {
        assert.match(await (await berth.api("POST", "/v1/ai/chat", JSON.parse(post))).text(), /Locked[^]*\[DONE\]/);
      }
      const before = textOf(chat.lastMessage);
      await chat.sendMessage();
      assert.deepEqual([textOf(chat.lastMessage), modelCalls(mark)], [before, 3]);

      await chat.sendMessage({ text: "FORM" });
      const stale = newChat({ id: chat.id, messages: structuredClone(chat.messages) });
      await chat.sendMessage({ text: "never mind" });
      assert.equal(textOf(chat.lastMessage), greeting);

      // A tab that answers a call of an earlier turn is told so once, and does not post for ever.
      await stale.addToolOutput({ toolCallId: ran.at(-1).toolCallId, output: { fields: [] } });
      await eventually(
        "it has its reply",
        () => stale.posts.length > 1 || (stale.posts[0] && stale.status === "ready"),
      );
      const { messages } = stale;
      assert.deepEqual([stale.posts.length, ai.lastAssistantMessageIsCompleteWithToolCalls({ messages })], [1, false]);
    });

    test("approvals", async () => {
      const chat = newChat({ body: { approvals: "always" } });
      for (const approved of [true, false]) {
        await chat.sendMessage({ text: `SHELL touch ${approved}` });
        const { state, approval, input } = chat.lastMessage.parts.at(-1);
        assert.deepEqual([state, input.command], ["approval-requested", `touch ${approved}`]);
        await chat.addToolApprovalResponse({ id: approval.id, approved });
        await chat.finished();
        const tools = chat.lastMessage.parts.filter((part) => part.toolCallId);
        assert.deepEqual(
          tools.map((part) => part.state),
          [approved ? "output-available" : "output-denied"],
        );
      }
      assert.deepEqual([await files(chat.id), chat.posts.length], [["true"], 4]);

      await chat.sendMessage(
        { text: "SHELL rm true" },
        { body: { approval_rules: [{ action: "deny", command: "rm" }] } },
      );
      assert.match(chat.lastMessage.parts.find((part) => part.toolCallId).errorText, /A rule forbids this command/);
      await ai.validateUIMessages(await stored(chat.id));
      assert.deepEqual(shown((await stored(chat.id)).messages), shown(chat.messages));
    });

    test("regenerating and editing rewind the files and the conversation", async () => {
      const [earlier, dropped, edited] = [unique(), unique(), unique()];
      const said = (role, text) => ({ id: unique(), role, parts: [{ type: "text", text }] });
      const chat = newChat({ messages: [said("user", earlier), said("assistant", "Noted.")] });
      const file = { type: "file", filename: "in.txt", mediaType: "text/plain", url: "data:,kept" };
      await chat.sendMessage({ text: "SHELL cat uploads/in.txt >> one", files: [file] });
      await chat.sendMessage({ text: `SHELL touch ${dropped}` });
      await chat.sendMessage({ text: `SHELL touch ${edited}`, messageId: chat.messages[4].id });
      assert.deepEqual(await files(chat.id), [edited, "one", "uploads"]);
      const { body } = berth.modelCalls(edited).at(-1);
      assert.deepEqual([body.includes(earlier), body.includes(dropped)], [true, false]);

      const reloaded = newChat({ id: chat.id, messages: (await stored(chat.id)).messages });
      assert.deepEqual(shown(reloaded.messages), shown(chat.messages));
      await reloaded.regenerate({ messageId: reloaded.messages[3].id });
      await reloaded.finished();
      assert.deepEqual(await files(chat.id), ["one", "uploads"]);
      assert.equal(await (await berth.api("GET", `/v1/chats/${chat.id}/files/one`)).text(), "kept");
      await reloaded.sendMessage({ text: "hi", messageId: reloaded.messages[0].id });
      assert.deepEqual([await files(chat.id), (await stored(chat.id)).messages.length], [["uploads"], 2]);
    });

    testOnce("a turn of 5,000 events that is cut anywhere ends as one that is not", async (t) => {
      const chat = newChat({ fetch: stalling });
      await chat.sendMessage({ text: "FAST 5000" });
      await chat.finished();
      assert.equal(textOf(chat.lastMessage), Array.from({ length: 5000 }, (_, i) => `w${i} `).join(""));

      // In a frame, between frames, in an id, and with a clean end or none.
      const marks = [
        "start",
        "}\n",
        "}\n\n",
        "id: ",
        "\n\nid: ",
        "w40",
        "w2500 ",
        "text-end",
        "metadata",
        "finish",
        "[DONE",
      ];
      const proxy = await recordingProxy(berth.url, (reply, response) => {
        const mark = marks.shift();
        let sent = "";
        reply.setEncoding("utf8").on("data", (text) => {
          if (sent === undefined) return;
          const at = mark ? (sent + text).indexOf(mark) : -1;
          if (at < 0) return (response.write(text), void (sent += text));
          response.write(text.slice(0, at + mark.length - sent.length), () =>
            response[marks.length % 2 ? "end" : "destroy"](),
          );
          sent = undefined;
        });
        reply.on("end", () => sent !== undefined && response.end());
      });
      t.after(proxy.stop);
      const id = unique();
      const connection = new ChatConnection({ chatId: id, baseUrl: proxy.url, getToken: () => key });
      const cut = newChat({ id, fetch: (_, init) => connection.fetch(init) });
      await cut.sendMessage({ text: "FAST 5000" });
      await cut.finished();
      assert.deepEqual([shown([cut.lastMessage]), marks], [shown([chat.lastMessage]), []]);
    });

    test("stop() leaves the turn running, and a reload or a resume takes it up", async () => {
      const first = newChat();
      await first.resumeStream();
      const sending = first.sendMessage({ text: "SLOW 25" });
      await eventually("text has come", () => first.lastMessage && /w1 /.test(textOf(first.lastMessage)));
      await first.stop();
      await sending;
      const chat = newChat({ id: first.id, messages: (await stored(first.id)).messages });
      if (version === "ai-6.0.68") first.messages = first.messages.slice(0, -1); // It would add the replay to its half.
      await Promise.all([first.resumeStream(), chat.resumeStream()]);
      const { messages } = await stored(chat.id);
      assert.match(textOf(messages[1]), /^w0 .*w24 $/);
      assert.deepEqual([shown(chat.messages), shown(first.messages)], [shown(messages), shown(messages)]);
    });

    testOnce(
      "reset-step takes back a reply that broke off and spares the command before it, also after a cut",
      async () => {
        const id = unique();
        const cutting = limitedFetch(() => false, '"type":"reset-step"');
        const connection = new ChatConnection({
          chatId: id,
          baseUrl: berth.url,
          getToken: () => key,
          fetch: cutting,
        });
        const headers = { "berth-reset-step": "true" };
        const chat = newChat({ id, headers, fetch: (_, init) => connection.fetch(init) });
        await chat.sendMessage({ text: `SHELL echo FLAKY 1 WAVER ${unique()}` });
        await chat.finished();
        const parts = chat.lastMessage.parts.filter(({ type }) => /text|tool/.test(type));
        assert.deepEqual(
          parts.map(({ state }) => state),
          ["output-available", "done"],
        );
        assert.match(parts[1].text, /^Tool said: /);
        assert.deepEqual(shown((await stored(id)).messages), shown(chat.messages));
      },
    );

    testOnce("a message that is sent again after it was cancelled gets a new turn", async () => {
      const chat = newChat();
      for (const turn of [1, 2]) {
        let ended = false;
        const sending = chat
          .sendMessage({ text: "SLOW 5000", messageId: chat.messages[0]?.id })
          .then(() => (ended = true));
        await eventually("it has begun", async () => ended || (await stored(chat.id)).resume_after !== undefined);
        await Promise.all([berth.api("POST", `/v1/chats/${chat.id}/cancel`), sending]);
        assert.equal(chat.lastMessage.metadata.turn, turn);
      }
    });

    testOnce("with a route of the app's, the hook's resume replaces half a message", async () => {
      const first = newChat();
      const sending = first.sendMessage({ text: "SHELL until [ -e go ]; do sleep 0.05; done" });
      await eventually("the command runs", () => first.lastMessage?.parts.some((part) => part.toolCallId));
      await Promise.all([first.stop(), sending]);
      const connection = new ChatConnection({ chatId: first.id, baseUrl: berth.url, getToken: () => key });
      const chat = newChat({ id: first.id, messages: first.messages, transport: transportOf(connection, "/chat") });
      const resuming = chat.resumeStream();
      await eventually("it has resumed", () => chat.status === "streaming");
      await Promise.all([berth.api("PUT", `/v1/chats/${chat.id}/files/go`, 1), resuming]);
      assert.deepEqual(shown(chat.messages), shown((await stored(chat.id)).messages));
    });
  });
}

/** A reader that takes nothing until the turn is over. */
async function stalling(url, init) {
  const response = await fetch(url, init);
  await eventually("the turn has ended", async () => (await stored(JSON.parse(init.body).id)).messages.length === 2);
  return response;
}

test("bad requests make no chat", async () => {
  const user = { id: "m", role: "user", parts: [{ type: "text", text: "hi" }] };
  for (const [body, status, cause] of [
    [{ messages: [user] }, 422, /id/],
    [{ id: "bad", messages: "hi" }, 400, /messages/i],
    [{ id: "bad", messages: [user], approvals: "alway" }, 422, /approvals/],
    [{ id: "bad", messages: [{ ...user, parts: [] }] }, 422, /blank/],
    [{ id: "bad", messages: [{ ...user, parts: [{ type: "file", url: "data:x" }] }] }, 422, /data URL/],
    [{ id: "bad", messages: [{ ...user, role: "assistant" }] }, 404, /no chat/],
  ]) {
    const response = await berth.api("POST", "/v1/ai/chat", body);
    assert.equal(response.status, status);
    assert.match((await response.json()).detail, cause);
  }
  assert.equal((await berth.api("GET", "/v1/chats/bad")).status, 404);
});

test("an edit keeps what the app has written, counts once, and costs nothing if it is refused", async () => {
  const { id } = await (await berth.api("POST", "/v1/chats", {})).json();
  await berth.api("PUT", `/v1/chats/${id}/files/seed`, 1);
  const post = async (text, url, more) => {
    const messages = [
      {
        id: "m",
        role: "user",
        parts: [
          { type: "file", filename: "a", url },
          { type: "text", text },
        ],
      },
    ];
    const response = await berth.api("POST", "/v1/ai/chat", { id, messages, ...more });
    await response.text();
    return [response.status, await files(id), (await (await berth.api("GET", `/v1/chats/${id}`)).json()).turns];
  };
  assert.deepEqual(await post("SHELL cp seed one", "data:,1"), [200, ["one", "seed", "uploads"], 1]);
  assert.deepEqual(await post("hi", "data:broken", { messageId: "m" }), [422, ["one", "seed", "uploads"], 1]);
  for (const turns of [2, 2]) {
    assert.deepEqual(await post("SHELL cp seed two", "data:,2", { messageId: "m" }), [
      200,
      ["seed", "two", "uploads"],
      turns,
    ]);
  }
  assert.deepEqual(await post("hi", "data:,2", { trigger: "regenerate-message" }), [200, ["seed", "uploads"], 3]);
});

test("the same message, posted twice at once, is one turn", async () => {
  const mark = unique();
  const body = { id: unique(), messages: [{ id: "m", role: "user", parts: [{ type: "text", text: mark }] }] };
  const replies = await Promise.all([1, 2, 3].map(async () => (await berth.api("POST", "/v1/ai/chat", body)).text()));
  assert.deepEqual([new Set(replies).size, modelCalls(mark)], [1, 1]);
});

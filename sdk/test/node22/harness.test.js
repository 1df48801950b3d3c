import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HarnessCapabilityUnsupportedError } from "@ai-sdk/harness";
import { Output, stepCountIs, tool } from "ai";
import { z } from "zod";
import { berthSandbox } from "../../dist/harness/index.js";
import { BerthClient } from "../../dist/index.js";
import { openSession } from "../support/harness.js";
import { clis, eventually, greeting, key, startBerth, unique } from "../support/server.js";
import { server } from "../support/shared-server.js";

const open = (t, options) => openSession(t, server, options);
const calls = (result) => result.toolCalls.map(({ toolName }) => toolName);
const textOf = (parts) => parts.map((part) => (part.type === "text-delta" ? part.text : "")).join("");
const refused = (pattern) => (error) =>
  HarnessCapabilityUnsupportedError.isInstance(error) && pattern.test(error.message);
const read = async (host, path) => (await host.chat.exec({ cmd: "cat", args: [path] })).stdout;

async function logged(chat, type) {
  return (await Array.fromAsync(chat.events())).filter((event) => event.type === type);
}

const sum = (execute) =>
  tool({ description: "Adds.", inputSchema: z.object({ a: z.number(), b: z.number() }), execute });
const add = `MCP client.add {"a": 2, "b": 3}`;

/** Reads a stream to its end, and calls `then` at the first part of a type, beside the reading. */
async function readAll(result, type, then) {
  const parts = [];
  let outcome;
  for await (const part of result.stream) {
    parts.push(part);
    if (part.type === type) outcome ??= Promise.resolve(then());
  }
  await outcome;
  return parts;
}

describe("HarnessAgent", { concurrency: 3 }, () => {
  for (const cli of [...clis, "opencode"]) {
    test(`holds a conversation on ${cli}, with tools, approvals and resumes`, async (t) => {
      const tools = { add: sum(({ a, b }) => a + b) };
      const host = await open(t, { config: { chat: { cli } }, permissionMode: "allow-reads", tools });
      const first = `TEXT ${unique()}`;
      assert.equal((await host.say(first)).text, greeting);

      const asked = await host.say("SHELL echo once >> log; pwd");
      assert.deepEqual([calls(asked), asked.toolCalls[0].input.command], [["bash"], "echo once >> log; pwd"]);
      await host.move("detach");
      const ran = await host.decide(asked, true);
      const workDir = `/workspace/berth-${host.session.sessionId}`;
      assert.match(ran.text, new RegExp(`^Tool said: [^]*${workDir}`));
      assert.deepEqual(
        ran.toolResults.map(({ toolName }) => toolName),
        ["bash", "fileChange"],
      );
      assert.equal(await read(host, "log"), "once\n");

      const edit = await host.say(`WRITE ${workDir}/a.txt hello`);
      const [{ toolName, input, invalid, providerMetadata }] = edit.toolCalls;
      assert.deepEqual(
        [toolName, input.file_path, invalid],
        [/codex|opencode/.test(cli) ? "edit" : "write", "a.txt", undefined],
      );
      assert.match(providerMetadata.berth.diff, /^\+hello/m);
      await host.decide(edit, true);
      if (cli !== "codex") {
        const { toolCalls } = await host.say(`READ ${workDir}/a.txt`);
        assert.deepEqual([toolCalls[0].toolName, toolCalls[0].dynamic], ["read", undefined]);
      }

      const added = await host.say(add);
      assert.deepEqual([calls(added), added.toolResults[0].output], [["add"], 5]);
      assert.match(added.text, /^Tool said: [^]*5/);
      await host.move("stop");
      assert.match((await host.say("RECALL")).text, new RegExp(first));
    });
  }

  test("gives reasoning, usage, and each turn's settings and files", async (t) => {
    const [instructions, skill] = [unique(), unique()];
    const host = await open(t, {
      config: { chat: { cli: "claude" } },
      model: "priced",
      instructions,
      skills: [{ name: "bills", description: skill, content: "Bill.", files: [{ path: "rate.txt", content: "7%" }] }],
    });
    const result = await host.say("THINK");
    assert.ok(result.reasoningText);
    const { inputTokens, outputTokens, inputTokenDetails } = result.usage;
    assert.deepEqual([inputTokens, outputTokens, inputTokenDetails.cacheReadTokens], [100, 10, 20]);
    assert.deepEqual([result.finishReason, result.providerMetadata.berth.chatId], ["stop", host.chat.id]);
    const [{ body }] = server.modelCalls(instructions);
    assert.deepEqual([JSON.parse(body).model, body.includes(skill)], ["priced", true]);

    const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    const content = [
      { type: "text", text: "SHELL cat /run/berth/skills/bills/rate.txt /workspace/uploads/*.txt" },
      { type: "file", data: "data:text/plain;base64,b25l", filename: "a.txt", mediaType: "text/plain" },
      { type: "file", data: new TextEncoder().encode("two").buffer, filename: "b.txt", mediaType: "text/plain" },
      { type: "image", image: png },
    ];
    assert.match((await host.say([{ role: "user", content }])).text, /7%onetwo/);
    assert.ok(server.modelCalls(instructions).at(-1).body.includes(png));

    await host.move("detach", { model: "other", instructions: undefined, skills: undefined });
    const mark = unique();
    await host.say(`TEXT ${mark}`);
    const { model, system } = JSON.parse(server.modelCalls(mark)[0].body);
    assert.equal(model, "other");
    assert.doesNotMatch(JSON.stringify(system), new RegExp(`${instructions}|${skill}`));
  });

  test("reports changed files, and keeps the answer last after an artifact", async (t) => {
    const host = await open(t, { sandboxConfig: { workDir: "app" } });
    await host.say("SHELL echo 1 > a; echo 2 > b; echo 3 > c");
    const result = await host.say(
      "SHELL echo x >> a; rm b; mv c d; mkdir ../artifacts; echo y > ../artifacts/e; echo ok",
    );
    assert.match(result.text, /^Tool said: [^]*ok/);
    assert.ok(calls(result).includes("artifact"));
    assert.deepEqual(
      result.toolCalls
        .filter(({ toolName }) => toolName === "fileChange")
        .map(({ input }) => `${input.event} ${input.path}`)
        .sort(),
      ["create /workspace/artifacts/e", "create d", "delete b", "delete c", "modify a"],
    );
  });

  test("shares the agent's files with the host's hooks and tools, past the sandbox's timeout", async (t) => {
    const write = ({ session, sessionWorkDir }) =>
      session.writeTextFile({ path: `${sessionWorkDir}/in`, content: "hi" });
    const fetchOut = (_, { experimental_sandbox }) => experimental_sandbox.readTextFile({ path: "/workspace/app/out" });
    const host = await open(t, {
      sandbox: { timeout_seconds: 2, env: { A: "copied" } },
      sandboxConfig: { workDir: "app", onSession: write },
      tools: { add: sum(fetchOut) },
    });
    assert.match((await host.say("SHELL sleep 3; cp in out; echo $A")).text, /copied/);
    assert.equal((await host.say(add)).toolResults[0].output, "hi");

    const { sandbox_id } = await host.chat.get();
    await host.session.destroy();
    await assert.rejects(host.chat.get(), { code: "chat_not_found" });
    await assert.rejects(host.client.sandbox(sandbox_id).get(), { code: "sandbox_not_found" });
  });

  test("stops, resumes and destroys a sandbox that came with its chat", async (t) => {
    const look = async (_, { experimental_sandbox }) => (await experimental_sandbox.run({ command: "cat */a" })).stdout;
    const host = await open(t, { tools: { add: sum(look) } });
    await host.move("detach"); // before any turn
    await host.say("SHELL echo kept > a");
    const state = await host.move("stop", { between: async () => assert.equal((await host.chat.get()).live, false) });
    assert.deepEqual(state.data, { chatId: host.chat.id, seq: (await host.chat.get()).last_seq });
    assert.equal((await host.say(add)).toolResults[0].output, "kept\n");

    const { sandbox_id } = await host.chat.get();
    await readAll(await host.stream("SLOW 600"), "text-delta", () => host.session.destroy());
    await assert.rejects(host.chat.get(), { code: "chat_not_found" });
    await assert.rejects(host.client.sandbox(sandbox_id).get(), { code: "sandbox_not_found" });
    const { sessionId } = host.session;
    await assert.rejects(host.agent.createSession({ sessionId, resumeFrom: state }), { code: "sandbox_not_found" });
  });

  test("leaves a sandbox that the caller has given it", async (t) => {
    const sandboxSession = await berthSandbox({ baseUrl: server.url, token: key }).createSession();
    t.after(() => sandboxSession.destroy());
    const host = await open(t, { sandboxSession: sandboxSession.restricted(), sandboxConfig: { workDir: "app" } });
    await host.say("SHELL echo kept > a");
    await host.session.destroy();
    await assert.rejects(host.chat.get(), { code: "chat_not_found" });
    assert.equal(await sandboxSession.readTextFile({ path: "app/a" }), "kept\n");
  });

  test("runs a named agent, with its files and rules", async (t) => {
    const [agent, instructions] = [unique(), unique()];
    const spec = { cli: "codex", instructions, approval_rules: [{ action: "ask", command: "touch" }] };
    await server.api("PUT", `/v1/agents/${agent}`, spec);
    const { snapshotId } = await new BerthClient({ baseUrl: server.url, token: key }).buildAgent(agent);
    const sandboxConfig = { onSession: ({ session }) => session.run({ command: "true" }) };
    for (const options of [{}, { sandboxConfig, sandbox: { snapshot_id: snapshotId } }]) {
      const [host, mark] = [await open(t, { config: { agent }, ...options }), unique()];
      assert.equal((await host.say(`SHELL touch ${mark}`)).content.at(-1).type, "tool-approval-request");
      assert.ok(server.modelCalls(mark)[0].body.includes(instructions));
    }
    const host = await open(t, { config: { agent }, sandboxConfig });
    await assert.rejects(host.say("TEXT"), refused(/berthSandbox.*agent/));
  });

  test("asks as its permission mode says, and tells the agent of a denial", async (t) => {
    const host = await open(t, { permissionMode: "allow-edits" });
    assert.equal((await host.say("WRITE a.txt hello")).finishReason, "stop");
    const request = new AbortController();
    const asked = await host.say("SHELL rm a.txt", { abortSignal: request.signal });
    request.abort(); // as a server does after its response
    const again = await host.goOn();
    assert.deepEqual(again.content.at(-1).approvalId, asked.content.at(-1).approvalId);
    await host.move("stop");
    const denied = await host.decide(asked, false, "Keep it.");
    assert.equal(denied.finishReason, "stop");
    assert.ok(denied.content.some((part) => part.type === "tool-error" && part.toolName === "bash"));
    assert.ok(server.modelCalls("rm a.txt").at(-1).body.includes("Keep it."));
    assert.match(await read(host, "a.txt"), /hello/);

    await host.move("detach", { permissionMode: "allow-all" });
    assert.equal((await host.say("SHELL true")).finishReason, "stop");
  });

  test("gives an approval a step of its own while another tool runs", async (t) => {
    const host = await open(t, { config: { chat: { cli: "claude" } }, permissionMode: "allow-reads" });
    const asked = await host.say("SUBAGENT SHELL echo inner");
    assert.deepEqual(asked.steps.map(calls), [["Agent"], ["bash"]]);
    const ran = await host.decide(asked, true);
    assert.match(ran.text, /^Tool said: [^]*inner/);
    assert.deepEqual(
      ran.toolResults.map(({ toolName }) => toolName).filter((name) => name !== "subagent"),
      ["bash", "Agent"],
    );
  });

  test("denies inactive tools, and only those", async (t) => {
    const allow = [{ action: "allow", command: "touch *" }];
    const host = await open(t, { config: { chat: { approval_rules: allow } }, inactiveTools: ["bash"] });
    assert.equal((await host.say("SHELL touch a")).finishReason, "stop");
    await host.say("WRITE b hello");
    await host.move("detach", { inactiveTools: ["edit", "askUserQuestions"] });
    await host.say("WRITE c hello");
    assert.match((await host.say("SHELL ls > /tmp/list; echo files: $(cat /tmp/list).")).text, /files: b\./);
    assert.ok(!calls(await host.say("ASK Why?")).includes("askUserQuestions"));
  });

  test("waits for the host's tools, their approvals and their failures", async (t) => {
    const host = await open(t, { tools: { add: sum() } });
    const called = await host.say(add);
    assert.deepEqual([called.finishReason, called.toolCalls[0].input], ["tool-calls", { a: 2, b: 3 }]);
    const execute = t.mock.fn(() => "ran");
    await host.move("stop");
    assert.match((await host.answer(called, { total: 55 })).text, /"total":\s*55/);

    await host.move("detach", { tools: { add: sum(execute) }, toolApproval: { add: "user-approval" } });
    assert.match((await host.decide(await host.say(add), false, "Not now.")).text, /denied.*Not now/);
    assert.match((await host.decide(await host.say(add), true)).text, /ran/);
    assert.equal(execute.mock.callCount(), 1);

    await host.move("detach", { tools: { add: sum(() => Promise.reject(new Error("No sums today."))) } });
    assert.match((await host.say(add)).text, /No sums today/);
  });

  test("puts the agent's questions to the host", async (t) => {
    const host = await open(t);
    const asked = await host.say("ASK Which? red | blue ;; Why? ;; When?");
    const [{ toolName, input, invalid }] = asked.toolCalls;
    assert.deepEqual([toolName, invalid, input.questions.length], ["askUserQuestions", undefined, 3]);
    const [which, why] = input.questions;
    await host.move("detach");
    const answers = {
      [which.id]: { optionIds: [which.options[1].id] },
      [why.id]: { optionIds: [], freeform: "Calm." },
    };
    const { text } = await host.answer(asked, { action: "partially-answered", answers });
    assert.match(text, /Answer: blue[^]*Answer: Calm\.[^]*none given/);
    assert.match((await host.answer(await host.say("ASK Why?"), { action: "declined" })).text, /declined/);
  });

  test("suspends a turn in its text and in a host's tool, with nothing lost or repeated", async (t) => {
    const [started, released] = [Promise.withResolvers(), Promise.withResolvers()];
    const execute = t.mock.fn(() => (started.resolve(), released.promise));
    const host = await open(t, { tools: { add: sum(execute) } });
    const first = await host.stream("SLOW 20");
    const before = textOf(await readAll(first, "text-delta", () => host.move("suspendTurn")));
    assert.equal(await first.text, before);
    const rest = await host.goOn();
    assert.ok(before && rest.text);
    assert.equal(before + rest.text, (await logged(host.chat, "text.delta")).map(({ text }) => text).join(""));
    assert.equal(rest.usage.inputTokens, 100);

    const cut = host.say(add);
    await started.promise;
    const moved = host.move("suspendTurn");
    released.resolve("slow sum");
    await moved;
    assert.deepEqual(calls(await cut), ["add"]);
    const end = await host.goOn();
    assert.deepEqual([calls(end), execute.mock.callCount()], [[], 1]);
    assert.match(end.text, /slow sum/);
  });

  test("goes on from the step at which stopWhen has stopped it", async (t) => {
    const host = await open(t, { stopWhen: stepCountIs(1) });
    for (const between of [() => undefined, () => host.move("suspendTurn")]) {
      const step = await host.say("SHELL echo hi");
      assert.deepEqual([calls(step), step.text, host.session.hasUnfinishedTurn()], [["bash"], "", true]);
      await between();
      const rest = await host.goOn();
      assert.deepEqual([calls(rest), rest.finishReason], [[], "stop"]);
      assert.match(rest.text, /^Tool said: [^]*hi/);
    }
  });

  test("is steered, also by a message that misses berth's turn", async (t) => {
    let hold;
    const slowly = async (url, init) => (url.endsWith("/diff/summary?turn=2") && (await hold()), fetch(url, init));
    const host = await open(t, { sandbox: { fetch: slowly } });
    const steer = (text) => host.agent.experimental_steer({ session: host.session, text: `SAY "${text}"` });
    const parts = await readAll(await host.stream("SLOW 100"), "text-delta", () => steer("Turned."));
    assert.match(textOf(parts), /Turned\.$/);
    assert.equal((await host.chat.get()).turns, 1);

    hold = () => steer("Late."); // Turn 2 has ended by then.
    const { steps, usage } = await host.say("TEXT");
    assert.deepEqual([steps.map(({ text }) => text), usage.inputTokens], [[greeting, "Late."], 200]);
  });

  test("gives a checked result as its output", async (t) => {
    const host = await open(t, { output: Output.object({ schema: z.object({ n: z.number() }) }) });
    assert.deepEqual((await host.say(`MISFIT 1 {"n": 7}`)).output, { n: 7 });
    await assert.rejects(host.say(`RESULT {"n": "x"}`), { code: "result_invalid" });
  });

  test("reports each compaction once", async (t) => {
    const host = await open(t);
    const triggers = ({ toolResults }) => toolResults.flatMap(({ output }) => output.trigger ?? []);
    await host.session.compact(); // There is nothing yet.
    assert.deepEqual(triggers(await host.say("COMPACT true")), ["auto"]);
    await assert.rejects(host.session.compact("Keep the names."), refused(/instructions/));
    await host.session.compact();
    await host.move("detach");
    assert.deepEqual(triggers(await host.say("TEXT")), ["manual"]);
    assert.deepEqual(triggers(await host.say("TEXT")), []);
  });

  test("cancels a turn that is aborted, and goes on after that and after a failure", async (t) => {
    let request = new AbortController();
    const host = await open(t, { tools: { add: sum(() => request.abort()) } });
    const stream = await host.stream("SLOW 600", { abortSignal: request.signal });
    assert.equal((await readAll(stream, "text-delta", () => request.abort())).at(-1).type, "abort");
    request = new AbortController();
    await assert.rejects(host.say(add, { abortSignal: request.signal }), { name: "AbortError" });
    await assert.rejects(host.say("ERR401"), { name: "BerthError", code: "model_auth" });
    await assert.rejects(host.say(" "), { code: "invalid_request" });
    assert.equal((await host.say("LENGTH")).finishReason, "length");
    assert.equal((await host.say("TEXT")).text, greeting);
    assert.deepEqual(
      (await logged(host.chat, "turn.finished")).map(({ status }) => status),
      ["cancelled", "cancelled", "failed", "failed", "completed"],
    );
  });

  test("cancels an aborted turn that is detached at once, and one that is given up", async (t) => {
    const host = await open(t, { permissionMode: "allow-edits" });
    const {
      agent,
      session: { sessionId },
    } = host;
    async function giveUp() {
      const resumeFrom = { ...(await host.session.detach()), continueFrom: undefined };
      host.session = await agent.createSession({ sessionId, resumeFrom });
    }
    const request = new AbortController();
    await readAll(
      await host.stream("SLOW 600", { abortSignal: request.signal }),
      "text-delta",
      () => (request.abort(), giveUp()),
    );
    assert.equal((await host.chat.turn(1)).status, "cancelled");
    await readAll(await host.stream("SLOW 600"), "text-delta", giveUp);
    assert.equal((await host.say("SHELL true")).finishReason, "tool-calls");
    await giveUp();
    assert.equal((await host.say("TEXT")).text, greeting);
  });

  test("refuses what berth cannot do, by the contract's own error", async (t) => {
    await assert.rejects(open(t, { inactiveTools: ["read"] }), refused(/cannot turn off read/));
    await assert.rejects(open(t, { headers: { "x-team": "a" } }), refused(/headers/));
    const sandboxSession = { defaultWorkingDirectory: "/home", run: () => ({ exitCode: 0, stdout: "/home" }) };
    await assert.rejects(open(t, { sandboxSession }), refused(/berthSandbox/));
    const host = await open(t, { config: { chat: { cli: "gemini" } } });
    await host.move("detach");
    await assert.rejects(host.session.compact(), refused(/compaction/));
  });

  test("gets a warm CLI from the pool, and keeps an approval through a crash of berth", async (t) => {
    const own = await startBerth(["--pool-memory=2000", "--sandbox-cpus=0"]);
    const settings = { sandboxConfig: { workDir: "app" }, permissionMode: "allow-reads", tools: { add: sum() } };
    t.after(() => own.stop());
    const untilStop = { after() {} }; // The sessions go with their server.
    const client = new BerthClient({ baseUrl: own.url, token: key });
    const greet = async () => (await openSession(untilStop, own, settings)).say("TEXT");
    await greet();
    assert.deepEqual((await client.server()).pool, { ready: 0, starting: 0 }, "a directory may be one session's");
    await greet();
    await eventually("there is a spare", async () => (await client.server()).pool.ready > 0);
    const began = performance.now();
    const host = await openSession(untilStop, own, settings);
    const asked = await host.say("SHELL echo once >> log");
    const { stdout } = await host.chat.exec({
      cmd: "sh",
      args: ["-c", "cat /proc/uptime; grep -h '(codex' /proc/*/stat"],
    });
    const [[uptime], stat] = stdout.split("\n").map((line) => line.split(" "));
    const [age, late] = [1000 * uptime - 10 * stat[21], performance.now() - began];
    assert.ok(age > late, `the CLI is ${age} ms old, and the session ${late}`);

    await host.move("detach", { between: () => own.crash() });
    assert.equal((await host.decide(asked, true)).finishReason, "stop");
    assert.equal(await read(host, "log"), "once\n");
  });
});

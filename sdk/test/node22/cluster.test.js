import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Chat } from "@ai-sdk/react";
import { AssistantChatTransport } from "@assistant-ui/react-ai-sdk";
import { tool } from "ai";
import { z } from "zod";
import { BerthClient } from "../../dist/index.js";
import { startCluster } from "../support/cluster.js";
import { openSession } from "../support/harness.js";
import { key, recordingProxy } from "../support/server.js";

describe("with each request going to the other of two nodes", { concurrency: true }, () => {
  let cluster, balancer;
  before(async () => {
    cluster = await startCluster([]);
    balancer = await recordingProxy(await cluster.grow());
  });
  after(() => Promise.all([balancer?.stop(), cluster?.stop()]));

  test("a HarnessAgent has hooks, approvals, its host's tools and resumes", async (t) => {
    const read = (_, { experimental_sandbox }) => experimental_sandbox.readTextFile({ path: "app/out" });
    const onSession = ({ session }) => session.writeTextFile({ path: "app/in", content: "carried" });
    const host = await openSession(t, balancer, {
      config: { chat: { cli: "codex" } },
      sandboxConfig: { workDir: "app", onSession },
      permissionMode: "allow-edits",
      tools: { look: tool({ inputSchema: z.object({}), execute: read }) },
    });
    const asked = await host.say("SHELL cat in >> out");
    await host.move("detach");
    assert.deepEqual((await host.decide(asked, true)).toolCalls[0].input, { event: "create", path: "out" });
    await host.move("stop");
    assert.equal((await host.say("MCP client.look {}")).toolResults[0].output, "carried");
  });

  test("assistant-ui's transport has its tools and approvals", async () => {
    const client = new BerthClient({ baseUrl: balancer.url, token: key });
    const chat = await client.newChat({ cli: "codex", approvals: "always", tools: { webmcp: true } });
    const transport = new AssistantChatTransport({
      api: `${balancer.url}/v1/ai/chat`,
      headers: { authorization: `Bearer ${(await chat.newToken()).token}` },
    });
    const body = { tools: { add: { parameters: { type: "object" } } } };
    const page = new Chat({ id: chat.id, transport });
    const last = () => page.lastMessage.parts.at(-1);

    await page.sendMessage({ text: "MCP client.add {}" }, { body });
    await page.addToolOutput({ tool: "add", toolCallId: last().toolCallId, output: "forty-two" });
    await page.sendMessage(undefined, { body });
    assert.match(last().text, /forty-two/);

    await page.sendMessage({ text: "SHELL echo done-$((6*7))" }, { body });
    await page.addToolApprovalResponse({ id: last().approval.id, approved: true });
    await page.sendMessage(undefined, { body });
    assert.match(last().text, /done-42/);
  });
});

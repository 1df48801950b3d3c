// An app on Giselle's library, whose only change is the global fetch.
import assert from "node:assert/strict";
import { networkInterfaces } from "node:os";
import { Agent, createCodexAgent } from "@giselles-ai/sandbox-agent";
import { Sandbox } from "@vercel/sandbox";
import { BerthClient } from "../../dist/index.js";
import { berthFetch } from "../../dist/vercel.js";
import { key, startBerth } from "../support/server.js";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"]);
const berth = await startBerth();
try {
  const connection = { baseUrl: berth.url, token: key };
  globalThis.fetch = berthFetch(connection);

  const agent = Agent.create("codex", { snapshotId: "default" })
    .addFiles([{ path: "/app/data.txt", content: Buffer.from("from giselle") }])
    .runCommands([{ cmd: "sh", args: ["-c", "tr a-z A-Z < /app/data.txt > loud.txt"] }]);
  await agent.prepare();
  const chat = await new BerthClient(connection).newChat({ snapshot_id: agent.snapshotId });
  let output;
  for await (const event of chat.send("SHELL cat loud.txt")) if (event.type === "tool.finished") ({ output } = event);
  assert.equal(output, "FROM GISELLE");

  const relayUrl = "https://app.test/relay";
  const env = { CODEX_API_KEY: "made-up", BROWSER_TOOL_RELAY_URL: relayUrl };
  const codex = createCodexAgent({ snapshotId: "default", env, tools: { browser: { relayUrl } } });
  const sandbox = await Sandbox.create({ source: { type: "snapshot", snapshotId: codex.snapshotId } });
  await codex.prepareSandbox({ sandbox, input: { message: "hi", relay_session_id: "s1", relay_token: "t1" } });
  const listed = await sandbox.runCommand("codex", ["mcp", "get", "browser_tool_relay", "--json"]);
  const patched = { ...env, BROWSER_TOOL_RELAY_SESSION_ID: "s1", BROWSER_TOOL_RELAY_TOKEN: "t1" };
  assert.deepEqual(JSON.parse(await listed.stdout()).transport.env, patched);
  console.log("all is as it should be");
} finally {
  await berth.stop();
}

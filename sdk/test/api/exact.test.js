// Bytes come back as they went in, and a call changes only what it asks for.
import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText } from "ai";
import { sdk } from "../support/packed.js";
import { key, unique } from "../support/server.js";
import { server } from "../support/shared-server.js";

const client = () => new sdk.BerthClient({ baseUrl: server.url, token: key });

async function say(chat, message) {
  for await (const event of chat.send(message)) assert.equal(event.error, undefined);
}

test("a patch is exact, or is refused as a string", async () => {
  const chat = await client().newChat();
  await say(
    chat,
    "SHELL mkdir a b; printf 'caf\\351\\n' > a/latin; printf '\\357\\273\\277\\357\\277\\275\\r\\n' > b/marked",
  );
  await assert.rejects(chat.diff(), { code: "not_utf8" });
  assert.match(Buffer.from(await chat.diffBytes()).toString("latin1"), /\+café\n/);
  assert.match(await chat.diff({ path: "b" }), /\+\ufeff\ufffd\r\n/);
});

test("a command's output keeps its byte order mark, and can be had as bytes", async () => {
  const chat = await client().newChat();
  const command = { cmd: "printf", args: ["\\357\\273\\277a\\351"] };
  assert.equal((await chat.exec(command)).stdout, "\ufeffa\ufffd");
  assert.deepEqual([...(await chat.execBytes(command)).stdout], [0xef, 0xbb, 0xbf, 0x61, 0xe9]);
});

test("instructions that are not UTF-8 are refused", () => {
  const agent = sdk.Agent.create("codex", { snapshotId: "default" });
  assert.throws(() => agent.setAgentMd(Uint8Array.of(0x63, 0xe9)), TypeError);
});

test("each Giselle session has a chat of its own", async () => {
  const model = sdk.forGiselle.giselle({ cloudApiUrl: server.url, headers: { authorization: `Bearer ${key}` } });
  const mark = unique();
  for (const id of ["a b", "a%20b", "a%2520b", "100%", `literal ${mark}a%20b`]) {
    const sessionId = id.startsWith("literal") ? id : mark + id;
    const { text, response } = await generateText({
      model,
      prompt: `RECALL ${id}`,
      providerOptions: { giselle: { sessionId } },
    });
    assert.equal(text, `First prompt: RECALL ${id}`);
    assert.equal(response.headers["x-giselle-session-id"], sessionId, "the id that comes back names the same chat");
  }
  // These are the names that chats have been stored under since the first release.
  for (const id of ["a%20b", "a%2520b", "100%"])
    assert.equal(
      (
        await client()
          .chat(mark + id)
          .get()
      ).turns,
      1,
    );
});

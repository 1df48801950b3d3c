// The client's part in an app builder: services, previews and files that change.
import assert from "node:assert/strict";
import { test } from "node:test";
import { sdk } from "../support/packed.js";
import { eventually, key } from "../support/server.js";
import { server } from "../support/shared-server.js";

const newChat = () => new sdk.BerthClient({ baseUrl: server.url, token: key }).newChat();

test("a service's log is read and followed, through a restart", async () => {
  const chat = await newChat();
  await chat.exec({ cmd: "true" }); // It is live from now on.
  await chat.addService({
    name: "talk",
    cmd: "sh",
    args: ["-c", "echo >> starts; echo start $(wc -l < starts); sleep inf"],
  });
  await eventually("it has printed", async () => (await chat.serviceLog("talk")).includes("start 1"));
  let log;
  for await (const update of chat.followServiceLog("talk")) {
    log = update.type === "reset" ? "" : log.concat(update.text);
    if (update.type === "reset") await chat.restartService("talk");
    if (/start 1.*start 2/s.test(log)) break;
  }
  assert.equal((await chat.services())[0].name, "talk");
  await chat.removeService("talk");
  assert.deepEqual(await chat.services(), []);
});

test("a preview is listed until it is revoked", async () => {
  const chat = await newChat();
  const { id } = await chat.newFolderPreview({ dir: "." });
  assert.equal((await chat.previews())[0].id, id);
  await chat.revokePreview(id);
  assert.deepEqual(await chat.previews(), []);
});

test("a conditional write is refused once the file has changed", async () => {
  const chat = await newChat();
  const first = await chat.createFile("a.txt", "one");
  assert.equal((await chat.readFile("a.txt")).headers.get("etag"), first);
  await assert.rejects(chat.createFile("a.txt", "lost"), { code: "file_changed" });
  const second = await chat.replaceFile("a.txt", "two", first);
  await assert.rejects(chat.replaceFile("a.txt", "lost", first), { code: "file_changed" });
  await chat.replaceFile("a.txt", "three", second);
  assert.equal(await (await chat.readFile("a.txt")).text(), "three");
});

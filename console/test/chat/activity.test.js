import assert from "node:assert/strict";
import { test } from "node:test";
import { button, ended, inspect, say, useConsole } from "../support.js";

const berth = useConsole(["--scripted"]);

test("a subagent's work is nested with its diff, and the chat takes an effort and compacts", async (t) => {
  const id = await berth.chat({}, "SUBAGENT WRITE /workspace/note.txt <b>hi</b>");
  const page = await berth.open(t, `chats/${id}`);
  const nested = page.getByRole("group", { name: "Subagent" });
  await nested.getByText("+<b>hi</b>").waitFor();
  await nested.getByText("Tool said:").waitFor();
  await page.getByText("context 0% full").waitFor();
  await inspect(page, "subagent");

  await page.getByLabel("Effort").selectOption("max");
  await say(page, "EFFORT");
  await page.getByText("Effort: max").waitFor();
  await ended(page, 2);
  await button(page, "Compact").click();
  await ended(page, 3);
  await page.getByText("The conversation was compacted").waitFor();
  assert.equal(await page.locator(".message").count(), 2);
});

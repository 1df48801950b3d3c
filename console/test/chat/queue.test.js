import assert from "node:assert/strict";
import { test } from "node:test";
import { button, ended, inspect, say, useConsole } from "../support.js";

const berth = useConsole();

test("a new chat asks questions, and takes messages meanwhile: queued, withdrawn and steered", async (t) => {
  const page = await berth.open(t);
  await page.getByLabel("Agent").selectOption("cli gemini");
  await say(page, "ASK Which <b>colour</b>? red | blue ;; Why?");
  const form = page.getByRole("form", { name: "Questions" });
  await form.waitFor();
  const queue = page.getByRole("list", { name: "Queue" }).getByRole("listitem");
  for (const [text, whenBusy] of [
    ["SAY never", "queue"],
    ["SAY later", "queue"],
    ["SAY joined", "steer"],
  ]) {
    await page.getByLabel("While it works").selectOption(whenBusy);
    await say(page, text);
    await queue.filter({ hasText: text }).waitFor();
  }
  await page.reload();
  await queue.first().getByRole("button", { name: "Withdraw" }).click();
  await page.getByText("SAY never").waitFor({ state: "detached" });

  await form.getByLabel("blue").check();
  assert.equal(await button(page, "Answer").isDisabled(), true);
  await form.getByLabel("Your answer").fill("the sea");
  await inspect(page, "questions");
  await button(page, "Answer").click();
  await ended(page, 2);
  assert.deepEqual(await page.locator(".answers > *").allTextContents(), [
    "Which <b>colour</b>?",
    "blue",
    "Why?",
    "the sea",
  ]);
  const said = (n) =>
    page
      .getByRole("article", { name: `Turn ${n}` })
      .locator(".message")
      .allTextContents();
  assert.deepEqual([(await said(1)).slice(1), await said(2), await queue.count()], [["SAY joined"], ["SAY later"], 0]);
});

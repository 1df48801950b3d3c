import assert from "node:assert/strict";
import { test } from "node:test";
import { ended, inspect, say, useConsole } from "../support.js";

const berth = useConsole();

test("a turn in plan mode shows its to-do list, and one with a schema its result", async (t) => {
  const page = await berth.open(t);
  await page.getByLabel("Agent").selectOption("cli gemini");
  await page.getByLabel("Plan only").check();
  await say(page, "PLAN read <b>it</b>; write");
  await ended(page, 1);
  const steps = page.getByRole("list", { name: "To-do list" }).getByRole("listitem");
  assert.deepEqual(await steps.allTextContents(), ["read <b>it</b>", "write"]);
  assert.equal(await steps.getByRole("img", { name: "Done" }).count(), 2);
  assert.deepEqual([await page.getByText("Plan mode").count(), await page.getByText("update_plan").count()], [1, 0]);
  assert.equal(await page.getByLabel("Plan only").isChecked(), false);

  await page.getByLabel("JSON", { exact: true }).check();
  await page.getByLabel("Output schema").fill("{");
  await say(page, "RESULT [7]");
  await page.getByText("The output schema is not JSON").waitFor();
  await page.getByLabel("Output schema").fill('{"type": "array"}');
  await inspect(page, "plan");
  await say(page, "RESULT [7]");
  await ended(page, 2);
  assert.match(await page.getByRole("group", { name: "Result" }).textContent(), /\[\s+7\s+\]/);
});

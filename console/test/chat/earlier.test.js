import assert from "node:assert/strict";
import { test } from "node:test";
import { ended, link, useConsole } from "../support.js";

const berth = useConsole();

test("a long chat opens at its end, and earlier turns come as one scrolls up", async (t) => {
  const id = await berth.chat({}, "TEXT first", "TEXT", "TEXT", "TEXT");
  await berth.api("POST", `/v1/chats/${id}/rewind`, { turn: 2 });
  for (let turn = 5; turn <= 23; turn++) await berth.api("POST", `/v1/chats/${id}/turns`, { message: "TEXT" });
  const page = await berth.open(t);
  const followed = page.waitForRequest(/follow=true/);
  await page.goto(`${berth.server().url}/#/chats/${id}`);
  const { first_seq } = await berth.api("GET", `/v1/chats/${id}/turns/4`);
  assert.equal(new URL((await followed).url()).searchParams.get("after"), String(first_seq - 1));
  await ended(page, 23);
  await page.getByRole("heading", { name: "TEXT first" }).waitFor();
  assert.equal(await page.getByRole("article").count(), 20);

  const turn = (n) => page.getByRole("article", { name: `Turn ${n}`, exact: true });
  const scroller = page.getByRole("region", { name: "Conversation" });
  await page.waitForFunction((element) => element.scrollTop > 200, await scroller.elementHandle());
  const top = await scroller.evaluate((element) => {
    element.scrollTop = 0;
    return element.querySelector("article").getBoundingClientRect().top;
  });
  await turn(1).waitFor();
  assert.ok(Math.abs((await turn(4).boundingBox()).y - top) < 2, "the turn that was first has moved");
  const left = await page.locator("[data-left=true]").evaluateAll((all) => all.map((element) => element.ariaLabel));
  assert.deepEqual(left, ["Turn 3", "Turn 4"]);

  await page.reload();
  await link(page, "Changes").click();
  await page.getByLabel("Turn", { exact: true }).selectOption("1");
});

// The person stays in charge.
import assert from "node:assert/strict";
import { test } from "node:test";
import { applied, assertSkipped, click, fill, open, select } from "../support/pages.js";

test("the field that the person is typing in is left alone, but not one that only has the focus", async () => {
  const { page, execute, values } = await open(`<input id="a"><input id="b">`);
  await page.focus("#a");
  await page.keyboard.type("mine");
  assertSkipped(await execute([fill("css:#b", "x"), fill("css:#a", "x")]), 1, /typing in it/);
  await page.keyboard.type("!");
  assert.deepEqual(await values(), ["mine!", "x"]);
  await page.focus("#b");
  assert.deepEqual(await execute([fill("css:#b", "y"), fill("css:#a", "y")]), applied(2));
});

test("keys that are typed while an action has the focus go where the person meant them", async () => {
  const { page, execute, values } = await open(`
    <input id="chat"><input id="slow" role="combobox" aria-controls="list" aria-busy="true">
    <ul id="list" role="listbox" hidden><li role="option" onclick="slow.value = 'Lima'; list.hidden = true">Lima</ul>`);
  await page.focus("#chat");
  const running = execute([fill("css:#slow", "Lima")]);
  await page.waitForFunction(() => document.activeElement.value === "Lima");
  await page.keyboard.type("hello");
  await page.evaluate(() => (window.list.hidden = window.slow.ariaBusy = false));
  assert.deepEqual([await running, await values()], [applied(1), ["hello", "Lima"]]);
});

test("a batch is highlighted and undone, but for what the person has changed since", async () => {
  const { page, execute, values } = await open(`
    <input id="a" value="old"><input id="b"><input id="same" value="x"><input id="c" type="checkbox">
    <select id="s"><option disabled selected value="">Choose<option>Red</select>
    <input type="radio" name="r" id="r" value="x"><input type="radio" name="r" value="y">`);
  const before = await values();
  await execute([fill("css:#a", "first")]);
  await execute([
    fill("css:#a", "new"),
    fill("css:#b", "new"),
    fill("css:#same", "x"),
    click("css:#c"),
    select("css:#s", "Red"),
    select("css:#r", "y"),
  ]);
  const outlined = () =>
    page.$$eval("input, select", (all) => all.map((one) => +(getComputedStyle(one).outlineStyle === "solid")).join(""));
  await page.evaluate(() => void window.berth.highlight());
  assert.equal(await outlined(), "1101101");
  await page.fill("#b", "mine");
  await page.evaluate(() => document.activeElement.blur());
  assert.equal(await outlined(), "1001101");

  assertSkipped(await page.evaluate(() => window.berth.undo()), 4, /#b.*changed since/);
  assert.deepEqual([await values(), await outlined()], [["first", "mine", ...before.slice(2)], "0000000"]);
  assertSkipped(await page.evaluate(() => window.berth.undo()), 1);
  assert.deepEqual(await page.evaluate(() => window.berth.undo()), applied(0));
  assert.equal((await values())[0], "old");
});

test("a signal stops a batch at once, and takes back the action under way", async () => {
  const { page, values } = await open(
    `<input id="a"><input id="slow" role="combobox" oninput="stopper.abort()"><input id="b">`,
  );
  const report = await page.evaluate(
    (actions) => window.berth.execute(actions, { signal: (window.stopper = new AbortController()).signal }),
    ["a", "slow", "b"].map((id) => fill(`css:#${id}`, "x")),
  );
  assertSkipped(report, 1, /stopped/, /stopped/);
  assert.deepEqual(await values(), ["x", "", ""]);
});

test("the person can click and type, elsewhere or in the field, while a list is searched", async () => {
  for (const [target, reason, expected] of [
    ["#other", /no option/, /^,hello$/],
    ["#slow", /taken it over/, /hello,$/],
  ]) {
    const { page, execute, values } = await open(
      `<input id="slow" role="combobox" aria-busy="true"><input id="other">`,
    );
    const running = execute([fill("css:#slow", "Mars")]);
    await page.waitForFunction(() => window.slow.value === "Mars");
    await page.click(target);
    await page.keyboard.type("hello");
    await page.evaluate(() => (window.slow.ariaBusy = false));
    assertSkipped(await running, 0, reason);
    assert.match((await values()).join(), expected);
  }
});

test("an undo keeps what the person added just after the fill", async () => {
  const { page, execute, values } = await open(`<input id="a" value="old" onblur="window.left = true">`);
  const running = execute([fill("css:#a", "new")]);
  await page.waitForFunction("window.left");
  await page.click("#a", { position: { x: 120, y: 8 } });
  await page.keyboard.type("!");
  await page.evaluate(() => document.activeElement.blur());
  await running;
  assertSkipped(await page.evaluate(() => window.berth.undo()), 0, /changed since/);
  assert.deepEqual(await values(), ["new!"]);
});

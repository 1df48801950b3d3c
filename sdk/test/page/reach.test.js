import assert from "node:assert/strict";
import { test } from "node:test";
import { applied, assertSkipped, click, fill, open, select } from "../support/pages.js";

test("no id, and no list of fields, reaches what was not listed or marked", async () => {
  const { page, snapshot, execute, values } = await open(`
    <input id="a"><input id="token" type="hidden" value="t"><button id="delete" onclick="document.title = 'clicked'">Delete</button>`);
  const forged = [
    { fieldId: "x", selector: "#delete" },
    { fieldId: "css:#a", selector: "#token" },
  ];
  const actions = [
    click("css:#delete"),
    click("x"),
    click('bt:"],#delete,[a="'),
    fill("css:#token", "x"),
    fill("css:input", "x"),
  ];
  for (const prepare of [() => {}, snapshot]) {
    await prepare();
    const report = await execute([...actions, fill("css:#a", "ok")], forged);
    assertSkipped(report, 1, ...actions.map(() => /not in the snapshot/));
    assert.deepEqual([await values(), await page.title()], [["ok", "t"], ""]);
  }
});

test("a field that came after the snapshot needs a new one, unless it is marked", async () => {
  const { page, snapshot, execute, values } = await open(`<input id="a">`);
  await snapshot();
  await page.evaluate(() =>
    document.body.insertAdjacentHTML("beforeend", `<input id="b"><input data-browser-tool-id="c">`),
  );
  assertSkipped(await execute([fill("css:#b", "b"), fill("bt:c", "c")]), 1, /not in the snapshot/);
  assert.deepEqual(await values(), ["", "", "c"]);
  await snapshot();
  assert.deepEqual(await execute([fill("css:#b", "b")]), applied(1));
});

test("a marked element can be clicked, and nothing more", async () => {
  const { page, ids, execute } = await open(`
    <form onsubmit="document.title += 'sent'; return false"><input type="submit" data-browser-tool-id="send"></form>
    <svg data-browser-tool-id="icon" onclick="document.title += ' icon'"></svg>`);
  assert.deepEqual(await ids(), ["bt:send", "bt:icon"]);
  assertSkipped(await execute([click("bt:send"), click("bt:icon"), fill("bt:send", "x")]), 2, /only be clicked/);
  assert.equal(await page.title(), "sent icon");
});

test("an excluded region is not read or changed, even where it is marked", async () => {
  const { page, snapshot, execute, values } = await open(`
    <div data-browser-tool-exclude>
      <input data-browser-tool-id="a"><span id="name">SECRET</span><input type="checkbox" id="box">
      <button data-browser-tool-id="b" onclick="document.title = 'clicked'"></button>
    </div>
    <div class="private"><input id="c"></div>
    <label for="box" data-browser-tool-id="label">Box</label>
    <div id="editor" contenteditable>Dear <span class="private">SECRET</span></div>
    <label>Pay <span class="private">SECRET</span><input aria-labelledby="name"></label>
    <select id="s"><option>Open</option><option class="private" selected>SECRET</option></select>`);
  const options = { exclude: ".private" };
  const actions = [
    fill("bt:a", "x"),
    click("bt:b"),
    fill("css:#c", "x"),
    click("bt:label"),
    fill("css:#editor", "x"),
    select("css:#s", "SECRET"),
  ];
  const fields = await snapshot(options);
  assert.deepEqual(
    fields.map((field) => field.label),
    ["Box", "Pay", "s"],
  );
  assert.doesNotMatch(JSON.stringify(fields), /SECRET/);
  assertSkipped(await execute(actions, options), 0, ...actions.map(() => /snapshot|reach|no option/));
  assert.deepEqual([await values("input"), await page.title()], [["", false, "", ""], ""]);
});

test("what has been hidden or excluded since the snapshot is out of reach", async () => {
  const { page, ids, execute, values } = await open(`<p><input id="a"></p><p><input id="b"></p><input id="c">`);
  const actions = (await ids()).map((id) => fill(id, "x"));
  await page.$eval("#a", (input) => (input.parentElement.style.display = "none"));
  await page.$eval("#b", (input) => (input.parentElement.dataset.browserToolExclude = ""));
  assertSkipped(await execute(actions, { exclude: "#c" }), 0, /out of reach/, /out of reach/, /out of reach/);
  assert.deepEqual(await values(), ["", "", ""]);
});

test("a root bounds fields, marks and radio groups", async () => {
  const { page, snapshot, values } = await open(`
    <input id="out"><input data-browser-tool-id="marked"><input type="radio" name="r" value="out">
    <div id="root"><input id="in"><input type="radio" name="r" id="r" value="in"></div>`);
  await snapshot();
  const [fields, ...reports] = await page.evaluate(
    async (actions) => {
      const root = document.querySelector("#root");
      return [
        window.berth.snapshot({ root }),
        await window.berth.execute(actions, { root }),
        await window.berth.execute(actions, [], root),
      ];
    },
    [fill("css:#out", "x"), fill("bt:marked", "x"), select("css:#r", "out"), fill("css:#in", "x")],
  );
  assert.deepEqual(
    fields.map((field) => field.fieldId),
    ["css:#in", "css:#r"],
  );
  for (const report of reports) assertSkipped(report, 1, /out of reach/, /out of reach/, /no option/);
  assert.deepEqual(await values(), ["", "", false, "x", false]);
});

test("a null root or a bad selector is an error, and not the whole page", async () => {
  const { snapshot, execute } = await open(`<input id="a">`);
  await assert.rejects(snapshot({ root: null }), /root is null/);
  await assert.rejects(snapshot({ root: "#a" }), /must be an element/);
  await assert.rejects(snapshot({ exclude: "[[" }), /not a valid selector/);
  await assert.rejects(execute([fill("css:#a", "x")], { root: null }), /root is null/);
});

test("ids still work after a reload, also for a field that an action reveals", async () => {
  const { page, ids, execute, values } = await open(`
    <input type="checkbox" onchange="more.hidden = !this.checked"><p id="more" hidden><input name="extra"></p>`);
  await page.check("input");
  const [box, extra] = await ids();
  await page.goto(page.url());
  assert.deepEqual(await values(), [false, ""]);
  assert.deepEqual(await execute([click(box), fill(extra, "x")]), applied(2));
  assert.deepEqual(await values(), [true, "x"]);
});

test("after a reload, the agent's copy of the snapshot shows that a position has changed hands", async () => {
  const { page, snapshot, execute, values } = await open(`<input name="first"><input name="last">`);
  const fields = await snapshot();
  await page.reload();
  await page.$eval("input", (input) => (input.name = "coupon"));
  assertSkipped(
    await execute(
      fields.map((field) => fill(field.fieldId, "x")),
      fields,
    ),
    1,
    /page has changed/,
  );
  assert.deepEqual(await values(), ["", "x"]);
});

const ROWS = `<div id="rows"><input name="item"><input name="item"><input name="item"></div>`;
for (const [what, body, change, skipped, expected] of [
  [
    "a field is put in front",
    ROWS,
    `rows.insertAdjacentHTML("afterbegin", "<input name=item>")`,
    0,
    ["", "0", "1", "2"],
  ],
  ["a row is removed", ROWS, `rows.firstChild.remove()`, 1, ["1", "2"]],
  [
    "a row is removed and another added",
    ROWS,
    `rows.append(rows.firstChild.cloneNode()); rows.firstChild.remove()`,
    1,
    ["1", "2", ""],
  ],
  [
    "all is rendered again, with a new field in front",
    ROWS,
    `rows.innerHTML = "<input name=new>" + rows.innerHTML`,
    0,
    ["", "0", "1", "2"],
  ],
  ["all is rendered again, less one row", ROWS, `rows.firstChild.remove(); rows.innerHTML += ""`, 3, ["", ""]],
  [
    "an element is reused for another field",
    `<input aria-label="Email">`,
    `document.querySelector("input").ariaLabel = "Amount"`,
    1,
    [""],
  ],
  [
    "the label of a field with an id changes",
    `<input id="a" aria-label="Email">`,
    `a.ariaLabel = "Email is required"`,
    0,
    ["0"],
  ],
]) {
  test(`an id keeps its meaning when ${what}`, async () => {
    const { page, ids, execute, values } = await open(body);
    const actions = (await ids()).map((id, i) => fill(id, `${i}`));
    await page.evaluate(change);
    assertSkipped(await execute(actions), actions.length - skipped, ...Array(skipped).fill(/page has changed/));
    assert.deepEqual(await values(), expected);
  });
}

test("an action can enable, fill with options and render again a later field", async () => {
  const { ids, execute, values } = await open(`
    <input oninput="queueMicrotask(() => (city.innerHTML = '<select name=region></select><select name=city><option>Cusco<option>Lima</select>'))">
    <p id="city"><select name="city" disabled></select></p>`);
  const [country, city] = await ids();
  assert.deepEqual(await execute([fill(country, "Peru"), select(city, "Lima")]), applied(2));
  assert.deepEqual(await values(), ["Peru", "", "Lima"]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { applied, assertSkipped, click, fill, open, select } from "../support/pages.js";

test("a fill sends input and then change, and leaves the focus alone", async () => {
  const { page, execute, values } = await open(`<input id="a"><textarea id="b"></textarea><input id="chat">`);
  await page.focus("#chat");
  await page.evaluate(() => {
    window.seen = [];
    for (const type of ["input", "change"])
      addEventListener(type, ({ target }) => window.seen.push(`${type} ${target.id}`));
  });
  assert.deepEqual(await execute([fill("css:#a", "one\ntwo"), fill("css:#b", "one\ntwo")]), applied(2));
  assert.deepEqual(await values(), ["one two", "one\ntwo", ""]);
  assert.deepEqual(await page.evaluate(() => window.seen), ["input a", "change a", "input b", "change b"]);
  assert.equal(await page.evaluate(() => document.activeElement.id), "chat");
});

for (const [attributes, old, good, bad, hint] of [
  ['type="date"', "2030-01-02", "2031-02-28", ["02/28/2031", "2031-02-30"], /YYYY-MM-DD/],
  ['type="date" min="2030-01-01"', "2030-01-02", "", ["2029-12-31"], /"min":"2030-01-01"/],
  ['type="time"', "09:00", "17:30", ["5:30 pm"], /HH:MM/],
  [
    'type="datetime-local"',
    "2030-01-02T09:00",
    "2031-02-28T17:30",
    ["2031-02-28", "2031-02-28T17:30Z"],
    /YYYY-MM-DDTHH:MM/,
  ],
  ['type="month"', "2030-01", "2031-02", ["February"], /YYYY-MM/],
  ['type="week"', "2030-W01", "2031-W09", ["9"], /YYYY-Www/],
  ['type="number"', "1", "19.99", ["1,000", "ten", " "], /a number/],
  ['type="number" min="0" max="10" step="2"', "2", "10", ["12", "-2", "3"], /"max":"10","step":"2"/],
  ['type="range"', "10", "70", ["101", "high", "", "1.5"], /"max":"100"/],
  ['type="color"', "#112233", "#aabbcc", ["reddish"], /#rrggbb/],
  ['type="email"', "a@example.com", "b@example.com", ["nobody"], /name@example.com/],
  ['maxlength="3"', "old", "new", ["long"], /"maxLength":3/],
  ['pattern="[a-z]+"', "old", "new", ["123"], /"pattern"/],
]) {
  test(`<input ${attributes}> takes a good value, and keeps its own when given a bad one`, async () => {
    const { page, execute, values } = await open(
      `<input id="x" ${attributes} value="${old}" oninput="document.title += '!'">`,
    );
    assertSkipped(await execute(bad.map((value) => fill("css:#x", value))), 0, ...bad.map(() => hint));
    assert.deepEqual([await values(), await page.title()], [[old], ""]);
    assert.deepEqual(await execute([fill("css:#x", good)]), applied(1));
    assert.deepEqual([await values(), await page.title()], [[good], "!"]);
  });
}

test("a select goes by text, then by value, then without regard to case", async () => {
  const { execute, values } = await open(`
    <select id="s">
      <option value="0">1</option><option value="1">2</option><option value="nz">New  Zealand</option>
      <option disabled>Sold out</option><optgroup disabled><option>Closed</option></optgroup>
    </select>`);
  for (const [action, value] of [
    [select("css:#s", "nz"), "nz"],
    [select("css:#s", "1"), "0"],
    [select("css:#s", " new zealand"), "nz"],
    [fill("css:#s", "2"), "1"],
  ]) {
    assert.deepEqual(await execute([action]), applied(1));
    assert.deepEqual(await values(), [value]);
  }
  const report = await execute(["Sold out", "Closed", "Mars"].map((value) => select("css:#s", value)));
  assertSkipped(report, 0, /no option/, /no option/, /no option/);
  assert.deepEqual(await values(), ["1"]);
});

test("in a multi-select, one option is added and a list replaces", async () => {
  const { page, execute } = await open(`
    <select id="s" multiple><option selected>a</option><option value="b">Bee, big</option><option>3</option></select>`);
  const chosen = () => page.$eval("#s", (s) => [...s.selectedOptions].map((option) => option.value));
  for (const [value, expected] of [
    ["Bee, big", ["a", "b"]],
    ["3", ["a", "b", "3"]],
    ["[]", []],
    ['["b", 3]', ["b", "3"]],
  ]) {
    assert.deepEqual(await execute([select("css:#s", value)]), applied(1));
    assert.deepEqual(await chosen(), expected);
  }
  assertSkipped(await execute([select("css:#s", '["a", "nothing"]')]), 0, /no option/);
  assert.deepEqual(await chosen(), ["b", "3"]);
});

test("any radio stands for its group, by value or by label", async () => {
  const { execute, values } = await open(`
    <form>
      <label><input type="radio" name="r" value="s" id="s"> Small</label>
      <label><input type="radio" name="r" value="l"> Large</label>
      <label><input type="radio" name="r" value="xl" id="xl" disabled> Huge</label>
      <input type="radio" name="r" value="staff" data-browser-tool-exclude>
    </form>
    <form><input type="radio" name="r" value="other"></form>`);
  for (const [action, checked] of [
    [select("css:#s", "l"), 1],
    [select("css:#xl", "small"), 0],
    [fill("css:#s", "Large"), 1],
    [click("css:#s"), 0],
    [click("css:#s"), 0],
  ]) {
    assert.deepEqual(await execute([action]), applied(1));
    assert.equal((await values()).indexOf(true), checked);
  }
  const report = await execute([select("css:#xl", "xl"), select("css:#s", "staff"), select("css:#s", "other")]);
  assertSkipped(report, 0, /no option/, /no option/, /no option/);
  assert.deepEqual(await values(), [true, false, false, false, false]);
});

test("of radios with no value, the one that is named is chosen", async () => {
  const { execute, values } = await open(`<input type="radio" name="r"><input type="radio" name="r" id="b">`);
  assert.deepEqual(await execute([select("css:#b", "on")]), applied(1));
  assert.deepEqual(await values(), [false, true]);
});

test("a click toggles a checkbox, and a value sets it", async () => {
  const { execute, values } = await open(`<input type="checkbox" id="c">`);
  for (const [action, checked] of [
    [click("css:#c"), true],
    [fill("css:#c", "true"), true],
    [select("css:#c", "False"), false],
    [fill("css:#c", "true"), true],
    [click("css:#c"), false],
  ]) {
    assert.deepEqual(await execute([action]), applied(1));
    assert.deepEqual(await values(), [checked]);
  }
  assertSkipped(await execute([fill("css:#c", "perhaps")]), 0, /"true" or "false"/);
});

test("a contenteditable element is one field, filled with text and never markup", async () => {
  const { page, snapshot, execute } = await open(`
    <div id="e" contenteditable aria-label="Bio" oninput="document.title = event.inputType"><p contenteditable>old <b>text</b></p></div>
    <div contenteditable="false">no</div><input id="chat">`);
  await page.focus("#chat");
  const [editor, ...rest] = await snapshot();
  assert.deepEqual([editor.kind, editor.label, editor.currentValue, rest.length], ["textarea", "Bio", "old text", 1]);

  assert.deepEqual(await execute([fill("css:#e", "<img src=x>")]), applied(1));
  assert.deepEqual([await page.textContent("#e"), await page.title()], ["<img src=x>", "insertText"]);
  assert.equal(await page.evaluate(() => document.activeElement.id), "chat");
  assert.deepEqual(await execute([fill("css:#e", "")]), applied(1));
  assert.equal((await snapshot())[0].currentValue, "");
});

test("an editor takes several lines", async () => {
  const { snapshot, execute } = await open(`<div id="e" contenteditable></div>`);
  assert.deepEqual(await execute([fill("css:#e", "one\ntwo")]), applied(1));
  assert.equal((await snapshot())[0].currentValue, "one\ntwo");
});

test("text for an editor never goes to what holds the focus", async () => {
  const { execute, values } = await open(`<div id="e" contenteditable onfocus="trap.focus()"></div><input id="trap">`);
  assertSkipped(await execute([fill("css:#e", "x")]), 0, /focus/);
  assert.deepEqual(await values(), [""]);
});

test("disabled and read-only fields are listed and not changed", async () => {
  const { ids, execute, values } = await open(`
    <input id="a" disabled><input id="b" aria-disabled="true">
    <fieldset disabled><legend><input id="c"></legend><input id="d"></fieldset>
    <textarea id="e" readonly></textarea><input id="f" type="checkbox" aria-readonly="true">
    <button data-browser-tool-id="go" disabled>Go</button>`);
  const report = await execute([...(await ids()).map((id) => fill(id, "true")), click("css:#f"), click("bt:go")]);
  assertSkipped(
    report,
    1,
    /disabled/,
    /disabled/,
    /disabled/,
    /read-only/,
    /read-only/,
    /disabled/,
    /read-only/,
    /disabled/,
  );
  assert.deepEqual(await values(), ["", "", "true", "", "", false]);
});

test("a change that the page undoes is reported, and one that it reformats is not", async () => {
  const { execute, values } = await open(`
    <input id="a" value="kept" oninput="this.value = 'kept'"><input id="b" type="checkbox" onclick="return false">
    <input id="c" oninput="this.value = this.value.toUpperCase()">`);
  const report = await execute([fill("css:#a", "x"), click("css:#b"), fill("css:#c", "x"), fill("css:#a", "kept")]);
  assertSkipped(report, 2, /kept the old value/, /kept the old value/);
  assert.deepEqual(await values(), ["kept", false, "X"]);
});

test("a malformed action is a warning, and the rest go on", async () => {
  const { execute, values } = await open(`<input id="a">`);
  const malformed = [
    null,
    7,
    "fill",
    [],
    {},
    { action: "hover", fieldId: "css:#a" },
    fill("css:#a"),
    fill("css:#a", 5),
    fill(5, "x"),
    click(""),
  ];
  const report = await execute([...malformed, fill("css:[[", "x"), fill("__proto__", "x"), fill("css:#a", "ok")]);
  const reasons = malformed.map((_, i) => new RegExp(`^Action ${i + 1} was skipped: it needs`));
  assertSkipped(report, 1, ...reasons, /^Action 11 \(css:\[\[\).*not in the snapshot/, /not in the snapshot/);
  assert.deepEqual(await values(), ["ok"]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { applied, assertSkipped, click, fill, open, select, serve } from "../support/pages.js";

const shadow = (inside, { attributes = "", light = "", mode = "open" } = {}) =>
  `<div ${attributes}><template shadowrootmode="${mode}">${inside}</template>${light}</div>`;
const frame = (body, attributes = "", options) =>
  `<iframe src="${serve(`<!doctype html>${body}`, options)}" ${attributes}></iframe>`;

const CONTROLS = `
  <label for="t">Text</label><input id="t"><select id="s"><option>a<option>b</select><input id="c" type="checkbox">
  <input id="r" type="radio" name="r" value="x"><input type="radio" name="r" value="y" data-browser-tool-id="y">
  <input id="d" type="date"><p id="e" contenteditable>old</p><input id="p" type="password" value="SECRET">`;

for (const [where, wrap, prefix] of [
  ["a shadow root", () => shadow(CONTROLS, { attributes: "id=h" }), "#h"],
  ["a frame", () => frame(CONTROLS, "id=h"), "#h"],
  [
    "a shadow root in a frame in a shadow root",
    () => shadow(frame(shadow(CONTROLS, { attributes: "id=j" }), "id=i"), { attributes: "id=h" }),
    "#h >>> #i >>> #j",
  ],
]) {
  test(`every kind of field works in ${where}`, async () => {
    const { snapshot, execute } = await open(`<input id="t">${wrap()}<input id="last">`);
    const id = (name) => `css:${prefix} >>> #${name}`;
    const fields = await snapshot();
    assert.deepEqual(
      fields.map((field) => field.fieldId),
      ["css:#t", ...[..."tscr"].map(id), "bt:y", ...[..."dep"].map(id), "css:#last"],
    );
    assert.equal(fields[1].label, "Text");
    const report = await execute([
      fill(id("t"), "text"),
      select(id("s"), "b"),
      click(id("c")),
      select(id("r"), "y"),
      fill(id("e"), "new"),
      fill(id("d"), "soon"),
    ]);
    assertSkipped(report, 5, /YYYY-MM-DD/);
    assert.deepEqual(
      (await snapshot()).map((field) => field.currentValue),
      ["", "text", "b", true, false, true, "", "new", "", ""],
    );
  });
}

test("components get distinct selectors and slotted labels, and their input events get out", async () => {
  const component = (light) => shadow(`<input><label><slot></slot><input></label>`, { light });
  const { page, snapshot, execute, values } = await open(
    `<form oninput="document.title += '!'">${component("One")}${component("Two")}</form>`,
  );
  const fields = await snapshot();
  assert.deepEqual(
    fields.map((field) => field.label),
    ["unnamed-field", "One", "unnamed-field", "Two"],
  );
  assert.deepEqual(await execute(fields.map((field, i) => fill(field.fieldId, `${i}`))), applied(4));
  assert.deepEqual([await values(), await page.title()], [["0", "1", "2", "3"], "!!!!"]);
  const selected = await page.evaluate(
    (selectors) =>
      selectors.map(([host, inner]) =>
        [...document.querySelector(host).shadowRoot.querySelectorAll(inner)].map((input) => input.value),
      ),
    fields.map((field) => field.selector.split(" >>> ")),
  );
  assert.deepEqual(selected, [["0"], ["1"], ["2"], ["3"]]);
});

test("hiding and excluding reach through hosts, slots and frames", async () => {
  const bars = ["data-browser-tool-exclude", "class=private", "inert", "style=display:none", "style=visibility:hidden"];
  const barred = bars.flatMap((attributes) => [
    shadow("<input>", { attributes }),
    shadow(`<p ${attributes}><slot></slot></p>`, { light: "<input>" }),
    `<div ${attributes}>${frame("<input>")}</div>`,
  ]);
  const { ids } = await open(`${barred.join("")}${shadow("", { light: "<input name=unslotted>" })}<input id="a">`);
  assert.deepEqual(await ids({ exclude: ".private" }), ["css:#a"]);
});

test("frames of other origins and closed shadow roots are passed over", async () => {
  const { page, ids } = await open(`
    ${frame("<input>", "", { otherOrigin: true })}${frame("<input>", "sandbox")}${shadow("<input>", { mode: "closed" })}<input id="a">`);
  assert.equal(await page.frames()[1].locator("input").count(), 1);
  assert.deepEqual(await ids(), ["css:#a"]);
});

test("an id follows its frame through a reload", async () => {
  const { page, ids, execute } = await open(frame("<input name=a>"));
  const [id] = await ids();
  await page.frames()[1].goto(page.frames()[1].url());
  assert.deepEqual(await execute([fill(id, "x")]), applied(1));
  assert.equal(await page.frames()[1].inputValue("input"), "x");
});

test("a root may be a host, a shadow root or a frame's document", async () => {
  const { page } = await open(
    `<input>${shadow("<input id=a>", { attributes: "id=h" })}${frame("<input id=b>", "id=f")}`,
  );
  const ids = await page.evaluate(() =>
    [window.h, window.h.shadowRoot, window.f.contentDocument].map((root) =>
      window.berth.snapshot(root).map((field) => field.fieldId),
    ),
  );
  assert.deepEqual(ids, [["css:#h >>> #a"], ["css:#h >>> #a"], ["css:#f >>> #b"]]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { applied, assertSkipped, fill, open } from "../support/pages.js";

test("a field says what a model needs in order to fill it", async () => {
  const { snapshot } = await open(`
    <fieldset><legend>Trip</legend>
      <input id="day" type="date" min="2030-01-01" max="2030-12-31" required>
    </fieldset>
    <input id="zip" pattern="\\d{5}" maxlength="5" readonly value="12345">
    <select id="tags" multiple disabled>
      <option value="a" selected>A</option><option disabled>B</option><option hidden>C</option>
      <optgroup disabled><option>D</option></optgroup><optgroup><option value="e" selected>E</option></optgroup>
    </select>`);
  const base = (id, kind) => ({ fieldId: `css:#${id}`, selector: `#${id}`, label: id, kind, required: false });
  assert.deepEqual(await snapshot(), [
    {
      ...base("day", "text"),
      required: true,
      currentValue: "",
      group: "Trip",
      inputType: "date",
      format: "YYYY-MM-DD",
      min: "2030-01-01",
      max: "2030-12-31",
    },
    { ...base("zip", "text"), currentValue: "12345", pattern: "\\d{5}", maxLength: 5, readOnly: true },
    {
      ...base("tags", "select"),
      currentValue: '["a","e"]',
      options: ["A", "E"],
      multiple: true,
      format: "a JSON array of options",
      disabled: true,
    },
  ]);
});

test("a label leaves out what controls hold", async () => {
  const { snapshot } = await open(`
    <label>Country <select><option>France</option><option>Peru</option></select></label>
    <label>Notes <textarea>old notes</textarea><style>p {}</style></label>
    <span id="l">Bio <span contenteditable aria-labelledby="l">old bio</span></span>`);
  assert.deepEqual(
    (await snapshot()).map((field) => field.label),
    ["Country", "Notes", "Bio"],
  );
});

test("a field is named by its title, or by what stands before it", async () => {
  const { labels } = await open(`
    <input title="Flight" name="f"><div><label>Seat</label><div><input name="s"></div></div>
    <div><span>Gate</span> <input id=":r1:"></div><input placeholder="Meal"><input>
    <label>Name <span aria-hidden="true">*</span><input></label>
    <input type="checkbox" id="c" style="display:none"><label for="c">Window</label>`);
  assert.deepEqual(await labels(), ["Flight", "Seat", "Gate", "Meal", "unnamed-field", "Name", "Window"]);
});

test("a long list of options is cut, and can be searched and chosen from whole", async () => {
  const options = Array.from({ length: 500 }, (_, i) => `<option>City ${i}`).join("");
  const { snapshot, execute, values } = await open(`<select id="s">${options}</select><input id="note">`);
  const [{ options: first, optionCount }] = await snapshot();
  assert.deepEqual([first.length, optionCount], [60, 500]);
  const found = async (query) => (await snapshot({ query })).map((field) => field.options ?? field.label);
  assert.deepEqual([await found("city 499"), await found("NOTE"), await found("none")], [[["City 499"]], ["note"], []]);
  assert.deepEqual([await execute([fill("css:#s", "City 321")]), await values()], [applied(1), ["City 321", ""]]);
});

test("a radio's options are those of its own form that can be chosen", async () => {
  const { snapshot } = await open(`
    <form role="radiogroup" aria-label="Plan">
      <input type="radio" name="r" value="a"><input type="radio" name="r" value="b">
      <input type="radio" name="r" value="off" disabled><input type="radio" name="r" value="unseen" hidden>
    </form>
    <form><input type="radio" name="r" value="z"></form>`);
  assert.deepEqual(
    (await snapshot()).map(({ value, options, group }) => [value, options, group]),
    [
      ["a", ["a", "b"], "Plan"],
      ["b", ["a", "b"], "Plan"],
      ["off", ["a", "b"], "Plan"],
      ["z", ["z"], undefined],
    ],
  );
});

test("hidden fields are neither listed nor filled", async () => {
  const hiders = [
    ['<div style="display:none">', "</div>"],
    ['<div style="visibility:hidden">', "</div>"],
    ['<div style="content-visibility:hidden">', "</div>"],
    ['<div hidden style="display:block">', "</div>"],
    ['<div aria-hidden="true">', "</div>"],
    ["<div inert>", "</div>"],
    ["<details><summary>More</summary>", "</details>"],
    ["<dialog>", "</dialog>"],
  ];
  const { ids, execute, values } = await open(
    hiders.map(([start, end], i) => `${start}<input data-browser-tool-id="${i}">${end}`).join("") +
      `<details open><input id="a"></details><dialog open><input id="b"></dialog>
       <input id="c" type="checkbox" style="opacity:0"><div style="display:contents"><input id="d"></div>`,
  );
  assert.deepEqual(await ids(), ["css:summary:nth-of-type(1)", "css:#a", "css:#b", "css:#c", "css:#d"]);
  const report = await execute(hiders.map((_, i) => fill(`bt:${i}`, "x")));
  assertSkipped(report, 0, ...hiders.map(() => /not in the snapshot/));
  assert.ok(!(await values()).includes("x"));
});

test("fields that share an id or a mark each get an id of their own", async () => {
  const { ids, execute, values } = await open(`
    <input id="x" hidden><input id="x"><input id="x"><input data-browser-tool-id="m"><input data-browser-tool-id="m">`);
  const found = await ids();
  assert.deepEqual(found, ["css:input:nth-of-type(2)", "css:input:nth-of-type(3)", "bt:m", "css:input:nth-of-type(5)"]);
  assert.deepEqual(await execute(found.map((id, i) => fill(id, `${i}`))), applied(4));
  assert.deepEqual(await values(), ["", "0", "1", "2", "3"]);
});

test("controls may be named like members of their form", async () => {
  const names = ["children", "matches", "id", "host", "action"];
  const inputs = names.map((name) => `<input name="${name}">`).join("");
  const { snapshot } = await open(`<iframe srcdoc='<form name="host">${inputs}</form>'></iframe>`);
  assert.deepEqual(
    (await snapshot()).map((field) => field.label),
    names,
  );
});

test("the work grows in step with the size of a form", async () => {
  const row = (i) =>
    [
      `<div><div><label>Field ${i} <input></label></div></div>`,
      `<div><label for="f${i}">Field ${i}</label><input id="f${i}"></div>`,
      `<div><div><input name="same"></div></div>`,
    ][i % 3];

  // Counts the page's work, and not time, which depends on the machine's load.
  async function work(size) {
    const { page, values } = await open(`<form>${Array.from({ length: size }, (_, i) => row(i)).join("")}</form>`);
    const { report, searches, steps } = await page.evaluate(async () => {
      const counts = { searches: 0, steps: 0 };
      const count = (counter, prototype, name) => {
        const property = Object.getOwnPropertyDescriptor(prototype, name);
        const key = property.get ? "get" : "value";
        Object.defineProperty(prototype, name, {
          [key](...args) {
            counts[counter]++;
            return property[key].apply(this, args);
          },
        });
      };
      for (const { prototype } of [Document, Element]) {
        for (const name of ["querySelector", "querySelectorAll"]) count("searches", prototype, name);
      }
      count("searches", HTMLInputElement.prototype, "labels");
      for (const name of ["parentNode", "parentElement"]) count("steps", Node.prototype, name);
      for (const name of ["localName", "nextElementSibling", "previousElementSibling"])
        count("steps", Element.prototype, name);

      const actions = window.berth.snapshot().map(({ fieldId }, i) => ({ action: "fill", fieldId, value: `${i}` }));
      document.forms[0].replaceWith(document.forms[0].cloneNode(true));
      return { report: await window.berth.execute(actions), ...counts };
    });
    assertSkipped(report, size);
    assert.deepEqual(
      await values(),
      Array.from({ length: size }, (_, i) => `${i}`),
    );
    return { searches, steps };
  }

  const [small, large] = [await work(90), await work(900)];
  assert.equal(large.searches, small.searches);
  assert.ok(large.steps < 11 * small.steps, `${small.steps} steps, then ${large.steps}`);
});

// A report says what the page holds.
import assert from "node:assert/strict";
import { test } from "node:test";
import { shows } from "../../dist/browser/widgets/spelling.js";
import { applied, assertSkipped, click, fill, open, select } from "../support/pages.js";

test("formatting is allowed for, and a changed value is not", () => {
  const same = [
    ["1.234,50 €", "1234.5"],
    ["$1,234.50", "1234.5"],
    ["1\u202f234,5", "1234.5"],
    ["12,34,567", "1234567"],
    ["($12.00)", "-12"],
    [".5", "0.5"],
    ["12 kg", "12"],
    ["(555) 123-4567", "5551234567"],
    ["+1 (555) 123-4567", "555-123-4567"],
    ["555.123.4567", "5551234567"],
    ["12/34", "1234"],
    ["DE89 3704", "de893704"],
    ["(___) ___-____", ""],
  ];
  const changed = [
    ["12345", "1234.5"],
    ["12.345 €", "1234.5"],
    ["$12.34", "1234"],
    ["12", "-12"],
    ["-12", "12"],
    ["1.01", "1.005"],
    ["50k", "50"],
    ["15", "1,5"],
    ["2134", "02134"],
    ["OBrien", "O'Brien"],
    ["johndoe", "john.doe"],
    ["Zoe", "Zoë"],
    ["(155) 512-3456", "+1 555 123 4567"],
    ["Adalovelace", "Ada Lovelace"],
    ["", "!!!"],
    ["!!!", ""],
  ];
  assert.deepEqual([same.filter((pair) => !shows(...pair)), changed.filter((pair) => shows(...pair))], [[], []]);
});

test("a value that the page cuts, clamps or takes back later is skipped, and the old one is put back", async () => {
  const { execute, values } = await open(`
    <input id="cut" value="old" oninput="this.value = this.value.slice(0, 3)">
    <input id="clamp" value="5" onblur="this.value = Math.min(+this.value, 100)">
    <input id="late" onblur="setTimeout(() => (this.value = ''), 300)">
    <input id="city" value="Lima"><select id="country" onchange="city.value = ''"><option>Peru<option>Chile</select>
    <input id="short" minlength="5">`);
  const report = await execute([
    fill("css:#cut", "longer"),
    fill("css:#clamp", "500"),
    fill("css:#late", "gone"),
    fill("css:#city", "Cusco"),
    select("css:#country", "Chile"),
    fill("css:#short", "abc"),
  ]);
  assertSkipped(
    report,
    1,
    /into "lon"\. It holds "old"/,
    /into "100"\. It holds "5"/,
    /It holds ""/,
    /into ""/,
    /"minLength":5/,
  );
  assert.deepEqual(await values(), ["old", "5", "", "Lima", "Chile", ""]);
});

test("a report has each touched field's value, and the messages that have appeared", async () => {
  const { report } = await open(`
    <input id="a" aria-describedby="hint problem" onblur="this.ariaInvalid = true; problem.textContent = 'Taken'; b.ariaInvalid = true">
    <p id="hint">Your handle</p><p id="problem"></p>
    <input id="b"><input id="c" required value="x"><input id="untouched" required>
    <input id="p" type="password" aria-describedby="echo" onblur="echo.textContent = this.value + ' is weak'; note.textContent = 'Check the form'">
    <p id="echo"></p><p role="alert">Old news</p><p role="alert" id="note"></p>`);
  const { fields, alerts, applied } = await report([
    fill("css:#a", "ada"),
    fill("css:#c", ""),
    fill("css:#p", "SECRET"),
  ]);
  assert.match(fields[2].messages.pop(), /fill/);
  assert.deepEqual(
    [applied, alerts, fields],
    [
      3,
      ["Check the form"],
      [
        { fieldId: "css:#a", label: "a", currentValue: "ada", messages: ["Your handle", "Taken"] },
        { fieldId: "css:#b", label: "b", currentValue: "", messages: ["The page marks it as invalid."] },
        { fieldId: "css:#c", label: "c", currentValue: "", messages: [] },
        { fieldId: "css:#p", label: "p", currentValue: "", sensitive: true, filled: true },
      ],
    ],
  );
});

test("a number reaches a field with a decimal comma, or one that shifts in cents", async () => {
  const { execute, values } = await open(`
    <input id="hinted" placeholder="0,00"><input id="strict" oninput="this.value = this.value.replace(/[^\\d,]/g, '')">
    <input id="cents" oninput="this.value = (this.value.replace(/\\D/g, '') / 100).toFixed(2)"><input id="version">
    <input id="german" lang="de" value="1.200">`);
  const actions = ["hinted", "strict", "cents", "german"].map((id) => fill(`css:#${id}`, "1234.5"));
  assert.deepEqual(await execute([...actions, fill("css:#version", "1.234")]), applied(5));
  assert.deepEqual(await values(), ["1234,5", "1234,5", "1234.50", "1.234", "1234,5"]);
});

test("a date is written in the field's own order, and not at all if nothing shows that", async () => {
  const mask = `oninput="this.value = this.value.replace(/\\D/g, '').replace(/(..)(..)(.*)/, '$1/$2/$3')"`;
  const strict = `onblur="if (!/^[0-3]\\d\\/(0\\d|1[0-2])\\/\\d{4}$/.test(this.value)) this.value = ''"`;
  const { execute, values } = await open(`
    <input id="a" placeholder="TT.MM.JJJJ"><label>Due (mm/dd/yyyy) <input id="b" ${mask}></label>
    <input id="c" value="31/12/2020"><input id="d" ${strict}><input id="e"><input id="f" ${mask}>
    <input id="g" value="03.04.1990"><input id="h" value="03/04/1990">`);
  const report = await execute([..."abcdefgh"].map((id) => fill(`css:#${id}`, "2030-01-02")));
  assertSkipped(report, 6, /the day or the month first/, /the day or the month first/);
  assert.deepEqual(await values(), [
    "02.01.2030",
    "01/02/2030",
    "02/01/2030",
    "02/01/2030",
    "2030-01-02",
    "",
    "02.01.2030",
    "03/04/1990",
  ]);
});

const picker = (attributes, onPick) => `
  <input id="p" aria-label="City" ${attributes} oninput="menu.hidden = false" onclick="menu.hidden = false">
  <ul id="menu" role="listbox" hidden>
    ${["Lima", "Lyon"].map((city) => `<li role="option" onclick="${onPick}">${city}</li>`).join("")}
  </ul>`;

test("text in a combobox's filter is not a choice", async () => {
  const { page, execute, values } = await open(
    picker('role="combobox" aria-controls="menu"', "window.city = p.value = this.textContent; menu.hidden = true"),
  );
  assertSkipped(await execute([fill("css:#p", "Lisbon")]), 0, /it offers \["Lima","Lyon"\]\. It holds ""/);
  assert.deepEqual(await values(), [""]);
  assert.deepEqual(await execute([fill("css:#p", "lyon")]), applied(1));
  assert.equal(await page.evaluate(() => window.city), "Lyon");
});

test("a combobox that ignores the click is not reported as filled", async () => {
  const { execute, values } = await open(picker('role="combobox" aria-controls="menu"', ""));
  assertSkipped(await execute([fill("css:#p", "Lima")]), 0, /kept the old value/);
  assert.deepEqual(await values(), [""]);
});

test("a home-made picker whose text is gone after a blur is not reported as filled", async () => {
  for (const forget of [
    "this.value = ''",
    "setTimeout(() => (this.value = ''), 200)",
    "setTimeout(() => this.remove())",
  ]) {
    const { execute } = await open(`<input id="p" onblur="${forget}"><div>Lyon</div>`);
    assertSkipped(await execute([fill("css:#p", "Lima")]), 0, /It holds ""|left the page/);
  }
});

test("a switch that the page turns back is skipped", async () => {
  const { execute } = await open(`
    <button id="s" role="switch" aria-label="Alerts" aria-checked="false"
      onclick="this.ariaChecked = true; setTimeout(() => (this.ariaChecked = false), 200)"></button>`);
  assertSkipped(await execute([click("css:#s")]), 0, /It holds false/);
});

test("a file input takes a file that `loadFile` gives, and is listed only with that", async () => {
  const { page, ids } = await open(`
    <label>Receipt <input id="f" type="file" accept=".txt,image/*" hidden></label>
    <input id="g" type="file" onchange="this.value = ''">`);
  assert.deepEqual(await ids(), []);
  const [report, content] = await page.evaluate(
    async (actions) => {
      const loadFile = async (path) =>
        path === "none" ? Promise.reject(new Error("No such file.")) : new Blob([path]);
      window.berth.snapshot({ loadFile });
      return [await window.berth.execute(actions, { loadFile }), await window.f.files[0].text()];
    },
    [fill("css:#f", "uploads/a.txt"), fill("css:#f", "b.exe"), fill("css:#f", "none"), fill("css:#g", "c.txt")],
  );
  assertSkipped(report, 1, /takes only \.txt,image\/\*\. It holds "a\.txt"/, /No such file/, /kept the old value/);
  assert.equal(content, "uploads/a.txt");
});

test("a row that says that nothing was found is no option", async () => {
  const { execute, values } = await open(`
    <input id="p" role="combobox" oninput="menu.hidden = false; row.textContent = 'No results for &quot;' + this.value + '&quot;'">
    <ul id="menu" hidden><li id="row" role="option" onclick="menu.hidden = true"></ul>`);
  assertSkipped(await execute([fill("css:#p", "Mars")]), 0, /no option/);
  assert.deepEqual(await values(), [""]);
});

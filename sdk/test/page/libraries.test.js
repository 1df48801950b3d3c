import assert from "node:assert/strict";
import { test } from "node:test";
import { bundle, score, submitted, table } from "../forms/score.js";
import { applied, assertSkipped, click, fill, inFirefox, open, serve } from "../support/pages.js";

async function openApp(name) {
  const { script, body } = await bundle(new URL(`../forms/apps/${name}`, import.meta.url));
  const opened = await open(body(serve(script, { extension: "js" })));
  await opened.page.waitForSelector("button");
  const idOf = async (label) => (await opened.snapshot()).find((field) => field.label === label).fieldId;
  return { ...opened, idOf };
}

const apps =
  "plain.jsx radix.jsx mui.jsx misc.jsx react-aria.jsx antd.jsx element-plus.js shoelace.js editors.jsx".split(" ");

// Nothing that a person can do empties these once they have a value.
const irreversible = ["radix Day", "misc Country"];

test("component libraries hold what is reported, refuse bad values, and are undone", async (t) => {
  const results = {};
  for (const app of apps) {
    const name = app.replace(/\..*/, "");
    await t.test(name, async () => {
      const { cases, strays } = await score((await openApp(app)).page);
      results[name] = cases;
      assert.deepEqual(
        cases.flatMap(({ label, faults }) => faults.map((fault) => `${label}: ${fault}`)),
        [],
      );
      assert.deepEqual(strays, []);
      assert.deepEqual(
        cases.filter((one) => !one.undone).map(({ label }) => `${name} ${label}`),
        irreversible.filter((one) => one.startsWith(`${name} `)),
      );
    });
  }
  console.log(`Controls that hold the right value, in ${inFirefox ? "Firefox" : "Chromium"}:\n${table(results)}`);
});

test("a wizard needs no marks, and its Submit is out of reach", async () => {
  const { page, labels, report, idOf } = await openApp("wizard.jsx");
  assert.deepEqual(await labels(), ["Name", "Next"]);
  const [name, next] = [await idOf("Name"), await idOf("Next")];
  assert.deepEqual(await report([click(next)]), { ...applied(1), alerts: ["Name is required"] });
  assert.deepEqual(
    await report([fill(name, "Ada"), click(next), click("css:#submit")]).then((r) => [
      r.fields,
      r.newFields,
      r.skipped,
    ]),
    [[{ fieldId: name, label: "Name", currentValue: "Ada" }], ["Street"], 1],
  );
  assert.equal(await page.evaluate(() => window.sent), undefined);
  await report([fill(await idOf("Street"), "Quay 1")]);
  assert.deepEqual(await submitted(page), { name: "Ada", street: "Quay 1" });
});

test("under a library's dialog only the dialog is listed, and a list in it does not close it", async () => {
  for (const opener of ["Add contact", "MUI dialog"]) {
    const { page, labels, execute, idOf } = await openApp("dialog.jsx");
    assert.deepEqual(await labels(), ["Find", "Sort", "Search", "Add contact"]);
    assert.deepEqual(await execute([click(await idOf("Sort"))]), applied(1));
    const behind = await idOf("Key");
    if (opener === "Add contact") await execute([click(await idOf(opener))]);
    else await page.getByText(opener).click();
    await page.waitForSelector("#submit");
    assert.deepEqual(await labels(), ["Name", "Country"]);
    const country = await idOf("Country");
    const report = await execute([fill(behind, "x"), fill(country, "Spain"), fill(await idOf("Name"), "Ada")]);
    assertSkipped(report, 2, /out of reach|behind a dialog/);
    assert.deepEqual(await submitted(page), { name: "Ada", country: opener === "Add contact" ? "sp" : "Spain" });
  }
});

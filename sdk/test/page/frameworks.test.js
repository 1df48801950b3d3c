import assert from "node:assert/strict";
import { test } from "node:test";
import { build } from "esbuild";
import { fileURLToPath } from "node:url";
import { assertSkipped, click, fill, open, select, serve } from "../support/pages.js";

// Both apps have the same form, and print their state in an <output>.
for (const app of ["react.jsx", "vue.js"]) {
  test(`the state of ${app} follows the actions`, async () => {
    const { outputFiles } = await build({
      entryPoints: [fileURLToPath(new URL(`../apps/${app}`, import.meta.url))],
      bundle: true,
      jsx: "automatic",
      write: false,
    });
    const script = serve(outputFiles[0].text, { extension: "js" });
    const { page, snapshot, execute } = await open(`<div id="app"></div><script src="${script}"></script>`);
    await page.waitForSelector("output");
    const id = Object.fromEntries((await snapshot()).map((field) => [field.name, field.fieldId]));

    const report = await execute([
      fill(id.name, "Ada"),
      fill(id.day, "2030-01-02"),
      select(id.tags, '["a","c"]'),
      select(id.plan, "free"),
      click(id.gift), // Puts a field in front of the others, and replaces the note with one that is enabled.
      fill(id.note, "For you"),
      select(id.size, "Large"),
      fill(id.fixed, "changed"),
    ]);
    assertSkipped(report, 7, /Action 8 .* kept the old value/);
    assert.deepEqual(JSON.parse(await page.textContent("output")), {
      name: "Ada",
      day: "2030-01-02",
      tags: ["a", "c"],
      plan: "free",
      gift: true,
      note: "For you",
      size: "l",
    });
    assert.equal(await page.inputValue("[name=recipient]"), "");
  });
}

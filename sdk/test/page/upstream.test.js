import assert from "node:assert/strict";
import { test } from "node:test";
import { readFile } from "node:fs/promises";
import { applied, click, fill, open, select, serve } from "../support/pages.js";

const upstream = await readFile(new URL(import.meta.resolve("@giselles-ai/browser-tool/dom")));

const FORM = `
  <input name="search" placeholder="Search">
  <form id="form">
    <label for="title">  The
      title </label><input id="title" name="title" required value="Draft" aria-label="Not this">
    <input id="1:odd.id" aria-label="Odd" aria-labelledby="a" aria-required="true">
    <span id="a">First</span><span id="b">name</span><input aria-labelledby="a missing b">
    <label>Body <b>text</b><textarea data-browser-tool-id="body"></textarea></label>
    <input data-browser-tool-id='two "words"' type="email"><input data-browser-tool-id=" padded " id="padded">
    <div><p><input></p><p><input type="date"></p></div>
    <div><p><input name="deep"></p><p><input id="only-id"></p></div>
    <label for="size">Size</label>
    <select id="size"><option value="s">Small</option><option value="l" selected> Large </option><option value="x"></option></select>
    <label><input type="checkbox" id="agree"> Agree</label>
    <label><input type="radio" name="plan" value="free" checked> Free</label>
    <label><input type="radio" name="plan" value="pro" id="pro"> Pro</label>
    <input type="radio" value="alone">
    <input type="hidden"><input type="submit"><input type="button"><input type="file"><input type="reset"><input type="image">
    <input hidden><input aria-hidden="true"><input style="display:none"><input style="visibility:hidden">
  </form>`;

/** Both libraries' snapshots, with ours cut down to the keys that upstream has. */
async function both(page, rootSelector) {
  const { ours, theirs } = await page.evaluate(
    async ([url, rootSelector]) => {
      const root = rootSelector ? document.querySelector(rootSelector) : undefined;
      return JSON.parse(
        JSON.stringify({ ours: window.berth.snapshot(root), theirs: (await import(url)).snapshot(root) }),
      );
    },
    [serve(upstream, { extension: "js" }), rootSelector],
  );
  const shared = ["fieldId", "selector", "kind", "label", "required", "currentValue", "name", "placeholder", "options"];
  const cut = (field) => Object.fromEntries(Object.entries(field).filter(([key]) => shared.includes(key)));
  return { ours: ours.map(cut), theirs };
}

for (const [root, count] of [
  [undefined, 16],
  ["#form", 15],
]) {
  test(`an ordinary form has upstream's fields, below ${root ?? "the document"}`, async () => {
    const { ours, theirs } = await both((await open(FORM)).page, root);
    assert.equal(theirs.length, count);
    assert.deepEqual(ours, theirs);
  });
}

test("random markup has upstream's selectors", async () => {
  let seed = 1;
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const markup = (depth) =>
    Array.from({ length: 1 + below(4) }, () => {
      if (depth === 0 || below(4) === 0) return ["<input>", "<textarea></textarea>", "<input hidden>"][below(3)];
      const tag = ["div", "section", "span"][below(3)];
      return `<${tag}>${markup(depth - 1)}</${tag}>`;
    }).join("");
  const { page } = await open(Array.from({ length: 10 }, () => markup(5)).join(""));
  const { ours, theirs } = await both(page);
  assert.ok(theirs.length > 200);
  assert.deepEqual(ours, theirs);
});

test("upstream's ids and call form leave a form as upstream leaves it", async () => {
  const actions = [
    fill("css:#title", "Final"),
    fill("bt:body", "a\nb"),
    select("css:#size", "Small"),
    click("css:#agree"),
    click("css:#pro"),
  ];
  const [ours, theirs] = [await open(FORM), await open(FORM)];
  const [fields, report] = await theirs.page.evaluate(
    async ([url, actions]) => {
      const { snapshot, execute } = await import(url);
      const fields = snapshot();
      return [fields, execute(actions, fields)];
    },
    [serve(upstream, { extension: "js" }), actions],
  );
  assert.deepEqual(report, applied(5));
  assert.deepEqual(await ours.execute(actions, fields), report);
  assert.deepEqual(await ours.values(), await theirs.values());
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserTools } from "berth-sdk/browser";
import { applied, assertSkipped, click, fill, open, select } from "../support/pages.js";

test("the tools can be made where there is no page", () => {
  assert.deepEqual(Object.keys(browserTools()), ["getFormSnapshot", "executeFormActions"]);
});

test("the tools take a call's input, of any shape, and return its output", async () => {
  const { page, values } = await open(`<input id="a"><input id="b">`);
  const [{ fields }, good, ...bad] = await page.evaluate(
    async (action) => {
      const { getFormSnapshot, executeFormActions } = window.berth.browserTools({ exclude: "#b" });
      const outputs = [await getFormSnapshot({ instruction: "snapshot" })];
      for (const input of [{ actions: [action], fields: [null, 7] }, undefined, null, "text", { actions: action }]) {
        outputs.push(await executeFormActions(input));
      }
      return outputs;
    },
    fill("css:#a", "x"),
  );
  assert.deepEqual(
    fields.map((field) => field.fieldId),
    ["css:#a"],
  );
  assert.deepEqual(good, { report: { ...applied(1), fields: [{ fieldId: "css:#a", label: "a", currentValue: "x" }] } });
  assert.deepEqual(bad, Array(4).fill({ report: { applied: 0, skipped: 0, warnings: ["actions must be a list."] } }));
  assert.deepEqual(await values(), ["x", ""]);
});

test("confirm is shown the page's own fields, and a no applies nothing", async () => {
  const { page, values } = await open(`<input id="a" aria-label="Amount" value="1"><input id="b">`);
  const action = fill("css:#a", "100");
  const { report, asked } = await page.evaluate(async (action) => {
    const asked = [];
    const tools = window.berth.browserTools({ confirm: async (...args) => (asked.push(args), false) });
    const output = await tools.executeFormActions({
      actions: [action, null],
      fields: [{ fieldId: "css:#a", label: "Nickname" }],
    });
    return { ...output, asked };
  }, action);
  const field = {
    fieldId: "css:#a",
    selector: "#a",
    kind: "text",
    label: "Amount",
    required: false,
    currentValue: "1",
  };
  assert.deepEqual(asked, [[[action], [field]]]);
  assertSkipped(report, 0, /user declined/, /it needs/);
  assert.deepEqual(await values(), ["1", ""]);
});

test("what was confirmed is what applies, though the page changes and is read again meanwhile", async () => {
  const { page, ids, values } = await open(`<input name="note">`);
  const report = await page.evaluate(
    (action) =>
      window.berth.execute([action], {
        async confirm() {
          document.body.insertAdjacentHTML("afterbegin", `<input name="amount">`);
          window.berth.snapshot();
          return true;
        },
      }),
    fill((await ids())[0], "x"),
  );
  assertSkipped(report, 1);
  assert.deepEqual(await values(), ["", "x"]);
});

test("a confirm that throws applies nothing, and its error goes to the caller", async () => {
  const { page, values } = await open(`<input id="a">`);
  const running = page.evaluate(
    (action) => window.berth.execute([action], { confirm: () => Promise.reject(new Error("no dialog")) }),
    fill("css:#a", "x"),
  );
  await assert.rejects(running, /no dialog/);
  assert.deepEqual(await values(), [""]);
});

test("onAction follows each action that applied, and its errors do not stop the rest", async () => {
  const { page, errors } = await open(`
    <input id="a"><input type="radio" name="r" id="x" value="x"><input type="radio" name="r" id="y" value="y">
    <script>function fail() { throw new Error("app fault"); }</script>`);
  const { report, seen } = await page.evaluate(
    async (actions) => {
      const seen = [];
      const onAction = ({ action }, element) => {
        seen.push([action, element.id, element.value]);
        if (action === "fill") window.fail();
      };
      return { report: await window.berth.execute(actions, { onAction }), seen };
    },
    [fill("css:#a", "new"), click("css:#none"), select("css:#x", "y")],
  );
  assertSkipped(report, 2, /not in the snapshot/);
  assert.deepEqual(seen, [
    ["fill", "a", "new"],
    ["select", "y", "y"],
  ]);
  assert.deepEqual(errors.splice(0), ["app fault"]);
});

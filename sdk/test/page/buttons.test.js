import assert from "node:assert/strict";
import { test } from "node:test";
import { applied, assertSkipped, click, fill, open } from "../support/pages.js";

const buttons = (names, attributes = 'type="button"') =>
  names.map((name) => `<button ${attributes}>${name}</button>`).join("");

test("only what is known to lead on is listed", async () => {
  const leading = ["Next →", "‹ Back", "Continue to shipping", "Next: Address", "Weiter", "+ Add a row", "Show more"];
  const others = [
    "Save",
    "Delete",
    "Go",
    "OK",
    "Add",
    "Add to cart",
    "Add $5",
    "Continue with Google",
    "Next: Pay",
    "Continue and send",
    "Löschen",
    "Back to dashboard",
    "Continue to deletion",
  ];
  const { snapshot } = await open(`
    <form>
      <input id="a">${buttons(leading)}${buttons(others)}${buttons(["Next"], "")}${buttons(["Back"], 'type="reset"')}
      <a href="/2.html">Next</a><a href="/2.html" role="tab">Billing</a><a href="#two" role="tab">Two</a>
      <details open><summary>Extras</summary></details>
      ${buttons(["Address", "Delete account"], 'type="button" aria-expanded="false"')}
      ${buttons(["Actions"], 'type="button" aria-expanded="false" aria-haspopup="menu"')}
    </form>
    <div role="alertdialog">${buttons(["Continue"])}</div><div role="dialog">${buttons(["Continue"])}</div>
    <div role="dialog"><input id="b">${buttons(["Add contact", "Add another"])}</div>`);
  assert.deepEqual(
    (await snapshot()).flatMap(({ widget, label, currentValue }) =>
      widget ? `${label}${currentValue ? " (open)" : ""}` : [],
    ),
    [...leading, "Two", "Extras (open)", "Address", "Add another"],
  );
});

test("a guarded button is pressed only if `confirm` was shown it as guarded", async () => {
  const { page, execute } = await open(`
    <form onsubmit="document.title += 'sent '; return false"><button id="send">Send</button></form>
    <button id="step" onclick="this.textContent === 'Next' ? (this.textContent = 'Pay') : (document.title += 'paid')">Next</button>`);
  assertSkipped(await execute([click("css:#send")]), 0, /may submit/);
  const [listed, asked, report] = await page.evaluate(
    async (actions) => {
      let asked;
      const options = { confirm: (_, fields) => ((asked = fields), true) };
      const listed = window.berth.snapshot(options);
      const report = await window.berth.execute(actions, options);
      return [listed, asked, report];
    },
    [click("css:#send"), click("css:#step"), click("css:#step")],
  );
  assert.deepEqual(asked, listed);
  assert.deepEqual(
    listed.map(({ label, guarded }) => [label, guarded]),
    [
      ["Send", true],
      ["Next", undefined],
    ],
  );
  assertSkipped(report, 2, /may submit/);
  assert.equal(await page.title(), "sent");
});

test("a button that only looks harmless can neither submit nor leave the page", async () => {
  const { page, ids, execute } = await open(`
    <form onsubmit="document.title = 'sent'; return false">
      <button type="button" onclick="setTimeout(() => this.form.requestSubmit(), 50)">Next</button>
      <button type="button" onclick="location.href = '/elsewhere.html'">Continue</button>
      <input id="t" aria-label="Colours" onkeydown="event.key === 'Enter' && this.form.requestSubmit()">
    </form>`);
  const [url, [next, onward]] = [page.url(), await ids()];
  const report = await execute([click(next), click(onward), fill("css:#t", '["a"]')]);
  assertSkipped(report, 0, /would submit/, /would submit/, /would submit/);
  assert.deepEqual([page.url(), await page.title()], [url, ""]);
});

test("a report names the fields that have appeared", async () => {
  const { ids, report } = await open(`
    <p id="rows"><input name="item"></p>
    <button onclick="rows.insertAdjacentHTML('beforeend', '<input name=item>')">Add a row</button>
    <details><summary>More</summary><input aria-label="Notes"></details>`);
  const [, add, more] = await ids();
  assert.deepEqual(await report([click(add), click(more)]), { ...applied(2), newFields: ["item", "Notes"] });
});

test("under a modal dialog, only the dialog is listed and filled", async () => {
  for (const [markup, show] of [
    ['<dialog id="d"><input id="in"></dialog>', "d.showModal()"],
    ['<div id="d" role="dialog" aria-modal="true" hidden><input id="in"></div>', "d.hidden = false"],
  ]) {
    const { ids, execute, values } = await open(`<input id="out"><input id="opens" onchange="${show}">${markup}`);
    assertSkipped(await execute([fill("css:#opens", "x"), fill("css:#out", "x")]), 1, /behind a dialog/);
    assert.deepEqual([await ids(), await values("#out")], [["css:#in"], [""]]);
  }
});

test("a fill neither submits its form nor presses what stands beside its field", async () => {
  const { page, snapshot, execute, values } = await open(`
    <form onsubmit="document.title += 'sent'; return false">
      <div><label for="due">Due</label><input id="due"><button>Update</button></div>
      <button id="switch" role="switch" aria-checked="false" aria-label="Public"></button>
      <select id="sort" onchange="this.form.requestSubmit()"><option>A<option>B</select>
      <div><label for="invite">Invite</label><input id="invite" value="x">
        <ul style="display:flex"><li>ada <button type="button" onclick="document.title += 'removed'">Remove</button></ul></div>
      <input id="chat" placeholder="Comments, HTML tags allowed" onkeydown="event.key === 'Enter' && (document.title += 'posted')">
      <button type="button" aria-haspopup="menu" aria-label="Day actions">…</button>
    </form>`);
  assert.equal((await snapshot()).length, 5);
  const actions = [
    fill("css:#due", "2030-01-02"),
    click("css:#switch"),
    fill("css:#sort", "B"),
    fill("css:#invite", ""),
    fill("css:#chat", '["a"]'),
  ];
  assertSkipped(await execute(actions), 3, /would submit/, /would submit/);
  assert.deepEqual([await page.title(), await values()], ["", ["2030-01-02", "A", "", '["a"]']]);
});

test("a marked field may submit its form", async () => {
  const { page, execute } = await open(`
    <form onsubmit="document.title = 'saved'; return false"><input data-browser-tool-id="a" onchange="this.form.requestSubmit()"></form>`);
  assert.deepEqual([await execute([fill("bt:a", "x")]), await page.title()], [applied(1), "saved"]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertSkipped, fill, open } from "../support/pages.js";

const inputs = (list, value) => list.map((attributes) => `<input ${attributes} value="${value}">`).join("");

function assertWithheld(fields, count, secret) {
  assert.deepEqual(
    fields.map(({ currentValue, sensitive, filled }) => ({ currentValue, sensitive, filled })),
    Array(count).fill({ currentValue: "", sensitive: true, filled: true }),
  );
  assert.doesNotMatch(JSON.stringify(fields), secret);
}

test("passwords, codes and cards are known by their attributes and labels", async () => {
  const list = [
    'type="password"',
    'style="-webkit-text-security: disc"',
    ...["current-password", "new-password", "one-time-code", "billing cc-number", "CC-CSC", "cc-exp"].map(
      (token) => `autocomplete="${token}"`,
    ),
    ...["user[password]", "newPwd", "pass", "mysql_pass", "cardNumber", "card_no", "ccnum", "cvv2", "creditcard"].map(
      (name) => `name="${name}"`,
    ),
    'id="card-expiry"',
    'aria-label="Security code"',
    'placeholder="CVC"',
  ];
  const { snapshot } = await open(
    `${inputs(list, "SECRET")}<select autocomplete="cc-exp-month"><option value="SECRET">May</select>`,
  );
  assertWithheld(await snapshot(), list.length + 1, /SECRET/);
});

test("a card number is known by its digits, in any field", async () => {
  const numbers = ["4242424242424242", "4242 4242 4242 4242", "3782-822463-10005", "no. 7 4242 4242 4242 4242 12 29"];
  const { snapshot } = await open(`
    ${numbers.map((number) => `<input value="${number}">`).join("")}
    <textarea>Use 4242424242424242, please</textarea><p contenteditable>4242&nbsp;4242&nbsp;4242&nbsp;4242</p>`);
  assertWithheld(await snapshot(), 6, /4242|3782/);
});

test("what only looks like a secret is sent", async () => {
  const { snapshot } = await open(`
    ${inputs(['name="passenger"', 'name="shipping"', 'name="discard_note"', 'name="account_number"', 'aria-label="Boarding pass"', 'name="passType"'], "4242424242424241")}
    <label><input type="checkbox" checked> Show password</label><label><input type="radio" checked> Credit card</label>`);
  assert.deepEqual(
    (await snapshot()).map((field) => field.currentValue),
    [...Array(6).fill("4242424242424241"), true, true],
  );
});

test("a password that is shown after a snapshot stays withheld, also in a frame", async () => {
  const input = "<input type=password value=SECRET>";
  const { page, snapshot } = await open(`${input}<iframe srcdoc="${input}"></iframe>`);
  await snapshot();
  for (const frame of page.frames()) await frame.$eval("input", (input) => (input.type = "text"));
  assertWithheld(await snapshot(), 2, /SECRET/);
});

test("a password that is shown before the first snapshot stays withheld, once the tools exist", async () => {
  const { page } = await open("");
  const { fields } = await page.evaluate(() => {
    const tools = window.berth.browserTools();
    document.body.innerHTML = "<input type=password value=SECRET>";
    document.querySelector("input").type = "text";
    return tools.getFormSnapshot({});
  });
  assertWithheld(fields, 1, /SECRET/);
});

test("a sensitive field can be filled, and no warning holds a value", async () => {
  const { snapshot, execute, values } = await open(`<input id="p" type="password" maxlength="8">`);
  assert.equal((await snapshot())[0].filled, undefined);
  const report = await execute([
    fill("css:#p", "SECRET"),
    fill("css:#p", "SECRET, too long"),
    fill("css:#q", "SECRET"),
    { value: "SECRET" },
  ]);
  assertSkipped(report, 1, /maxLength/, /not in the snapshot/, /it needs/);
  assert.doesNotMatch(JSON.stringify(report), /SECRET/);
  assert.deepEqual(await values(), ["SECRET"]);
});

test("a report does not tell a right guess from a wrong one", async () => {
  const { execute } = await open(`<input id="p" type="password" value="SECRET" oninput="this.value = 'SECRET'">`);
  const report = await execute([fill("css:#p", "wrong"), fill("css:#p", "SECRET")]);
  assertSkipped(
    report,
    0,
    /^Action 1 \S+ was skipped: the page did not take the value\.$/,
    /did not take the value\.$/,
  );
});

test("a code is as secret as its boxes", async () => {
  const boxes = (attributes) =>
    `<p>${[..."4567"].map((digit) => `<input maxlength="1" size="1" ${attributes} value="${digit}">`).join("")}</p>`;
  const { snapshot } = await open(
    ['aria-label="PIN digit"', 'style="-webkit-text-security: disc"'].map(boxes).join(""),
  );
  assertWithheld(await snapshot(), 2, /4567/);
});

test("no message repeats a secret, even one that has gone or is not listed", async () => {
  const say = (text) => `document.body.insertAdjacentHTML('beforeend', '<p role=alert>' + ${text})`;
  const { report } = await open(`
    <input id="p" type="password" value="OLD_SECRET" onchange="this.value && ${say("this.value")}; this.value = ''">
    <input id="q" type="password" value="KEPT_SECRET" data-browser-tool-exclude>
    <input id="a" onchange="${say("'OLD_SECRET'")}; ${say("q.value")}; ${say("'Saved'")}">`);
  const result = await report([fill("css:#p", "NEW_SECRET"), fill("css:#a", "x")]);
  assert.deepEqual(result.alerts, ["Saved"]);
  assert.doesNotMatch(JSON.stringify(result), /SECRET/);
});

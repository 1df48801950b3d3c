import assert from "node:assert/strict";
import { after, test } from "node:test";
import { binary, startProgram } from "../../../sdk/test/support/server.js";
import { button, ended, inspect, say, useConsole } from "../support.js";

const second = await startProgram(binary, ["scripted-model", "--listen=127.0.0.1:0"], { env: {} });
after(() => second.stop());
const berth = useConsole(
  ["--scripted", "--config=berth.toml"],
  `[providers.second]\napi = "openai"\nurl = "${second.url}/v1"\nmodel = "priced"`,
);

test("a chat has a provider and a user, and its turn a cost and a timeline that follows it", async (t) => {
  const page = await berth.open(t);
  await page.getByLabel("Provider").selectOption("second");
  await page.getByLabel("User").fill("ann");
  await page.getByLabel("Ask first").check();
  await inspect(page, "provider-and-user");
  await say(page, "SHELL touch made");
  await button(page, "Approve").waitFor();
  await button(page, "Timeline").press("Enter");
  const timeline = page.getByRole("region", { name: "Timeline of turn 1" });
  await timeline.locator("summary", { hasText: /Waiting for a person.*running/ }).waitFor();
  await timeline.getByRole("listitem").getByText("Waiting for a person").waitFor();

  await button(page, "Approve").click();
  await ended(page, 1);
  assert.match(await page.locator(".turn > footer").innerText(), /200 tokens in, 20 out · \$0\.22/);
  await timeline.getByText("s, with 2 model calls").waitFor();
  const call = timeline.locator("details", { hasText: "priced" }).last();
  await call.locator("summary").press("Enter");
  assert.match(await call.locator("dl").innerText(), /Provider\s+second\s+Status\s+completed[^]*Cost\s+\$0\.11/);
  await call.scrollIntoViewIfNeeded();
  await inspect(page, "timeline");
  assert.equal((await berth.api("GET", "/v1/usage?user=ann")).usage[0].cost_usd, 0.22);
});

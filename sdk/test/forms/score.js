// Fills an app's cases, and judges each by what the app would submit.

import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { build } from "esbuild";

/** Bundles an app, and returns the body of a page that runs it. */
export async function bundle(url) {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(url)],
    bundle: true,
    jsx: "automatic",
    define: { "process.env.NODE_ENV": '"production"', __VUE_OPTIONS_API__: "true", __VUE_PROD_DEVTOOLS__: "false" },
    outdir: "out",
    write: false,
    logLevel: "error",
  });
  const text = (extension) => outputFiles.find(({ path }) => path.endsWith(extension))?.text ?? "";
  return {
    script: text(".js"),
    body: (src) => `<style>${text(".css")}</style><div id="app"></div><script src="${src}"></script>`,
  };
}

/** What the app would submit now. */
export const submitted = (page) =>
  page.evaluate(async () => {
    window.sent = undefined;
    document.getElementById("submit").click();
    while (!window.sent) await new Promise((resolve) => setTimeout(resolve, 10));
    return window.sent;
  });

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Runs actions as one batch, and returns each one's warning, or undefined where it applied. */
async function run(page, actions) {
  const { warnings } = await page.evaluate((actions) => window.berth.execute(actions), actions);
  return actions.map((_, i) => warnings.find((warning) => warning.startsWith(`Action ${i + 1} `)));
}

/**
 * Returns the cases, each with a `verdict`: "right", "missed" if it was skipped or not listed, or "FALSE" if it was reported
 * as applied and the app holds something else. `faults` has what else went wrong: in the listing, with a bad value, or in undo.
 */
export async function score(page) {
  await page.waitForSelector("#submit");
  const before = await submitted(page);
  const [cases, fields] = await page.evaluate(() => [window.cases, window.berth.snapshot()]);
  for (const one of cases) {
    const named = fields.filter((field) => (field.kind === "radio" ? field.group : field.label) === one.label);
    Object.assign(one, { key: one.label.toLowerCase(), named, faults: [] });
    if (named.length !== 1 && named[0]?.kind !== "radio") one.faults.push(`listed ${named.length} times`);
  }
  const strays = fields.filter((field) => !cases.some(({ named }) => named.includes(field)));
  const fill = (one, value) => ({ action: "fill", fieldId: one.named[0]?.fieldId ?? "none", value: asText(value) });

  const warnings = await run(
    page,
    cases.map((one) => fill(one, one.value)),
  );
  const filled = await submitted(page);
  cases.forEach((one, i) => {
    const holds = isDeepStrictEqual(filled[one.key], one.want);
    one.verdict = warnings[i] ? "missed" : holds ? "right" : "FALSE";
    if (one.verdict !== "right")
      one.faults.push(`${warnings[i] ?? "Applied."} The app holds ${asText(filled[one.key])}.`);
  });

  const bad = cases.filter((one) => one.bad !== undefined);
  const refusals = await run(
    page,
    bad.map((one) => fill(one, one.bad)),
  );
  const kept = await submitted(page);
  bad.forEach((one, i) => {
    if (!refusals[i]) one.verdict = "FALSE";
    if (!refusals[i] || !isDeepStrictEqual(kept[one.key], filled[one.key])) {
      one.faults.push(`After a bad value the app holds ${asText(kept[one.key])}. ${refusals[i] ?? "It applied."}`);
    }
  });

  // An undo may be refused, as by a select that nothing empties, but it must say so.
  const undone = await page.evaluate(() => window.berth.undo());
  const after = await submitted(page);
  for (const one of cases) {
    const isEmpty = (value) => !value || value.length === 0;
    const [old, now] = [before[one.key], after[one.key]];
    one.undone = isDeepStrictEqual(now, old) || (isEmpty(old) && isEmpty(now));
    one.undoWarning = undone.warnings.find((text) => one.named.some(({ fieldId }) => text.includes(`(${fieldId})`)));
    if (!one.undone && !one.undoWarning) one.faults.push(`After an undo the app holds ${asText(now)}.`);
  }
  return { cases, strays };
}

/** A table of library by control. */
export function table(results) {
  const controls = [...new Set(Object.values(results).flatMap((cases) => cases.map((one) => one.control)))].sort();
  const cell = (cases) => {
    const count = (verdict) => cases.filter((one) => one.verdict === verdict).length;
    return cases.length ? `${count("right")}/${cases.length}${count("FALSE") ? " FALSE" : ""}` : "";
  };
  const row = (name, pick) => [name, ...Object.values(results).map((cases) => cell(cases.filter(pick)))];
  const rows = [
    ["", ...Object.keys(results)],
    ...controls.map((name) => row(name, (one) => one.control === name)),
    row("all", () => true),
  ];
  const widths = rows[0].map((_, i) => Math.max(...rows.map((cells) => cells[i].length)));
  return rows
    .map((cells) =>
      cells
        .map((text, i) => text.padEnd(widths[i]))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

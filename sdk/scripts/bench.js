// Times the first snapshot of a form of 1,000 fields, for "make bench". It prints the samples as JSON.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { launchChromium } from "../test/support/browsers.js";

const options = Array.from({ length: 250 }, (_, i) => `<option>Country ${i}`).join("");
const native = [
  (id) => `<input id="${id}">`,
  (id) => `<input id="${id}" type="date">`,
  (id) => `<input id="${id}" type="checkbox">`,
  (id) => `<textarea id="${id}"></textarea>`,
  (id) => `<select id="${id}">${options}</select>`,
];
const widgets = [
  (id) => `<div style="border:1px solid"><span>France</span><input id="${id}" role="combobox" style="border:0"></div>`,
  (id) => `<button id="${id}" type="button" role="combobox" aria-expanded="false">France</button>`,
  (id) => `<button id="${id}" type="button" role="switch" aria-checked="false"></button>`,
  (id) => `<button id="${id}" type="button" role="checkbox" aria-checked="false"></button>`,
  (id) => `<span id="${id}" role="slider" aria-valuenow="1" tabindex="0">o</span>`,
];

function form(kinds) {
  const row = (_, i) => `<div><label for="f${i}">Field ${i}</label>${kinds[i % kinds.length](`f${i}`)}</div>`;
  return `<form>${Array.from({ length: 1000 }, row).join("")}</form>`;
}

async function bundle(name) {
  const entryPoints = [fileURLToPath(import.meta.resolve(name))];
  return (await build({ entryPoints, bundle: true, globalName: "library", write: false })).outputFiles[0].text;
}

const [ours, theirs] = [await bundle("berth-sdk/browser"), await bundle("@giselles-ai/browser-tool/dom")];
const sides = {
  native: [ours, form(native)],
  upstream: [theirs, form(native)],
  widgets: [ours, form([...native, ...widgets])],
};
const samples = { native: [], upstream: [], widgets: [] };
const browser = await launchChromium();
try {
  for (let round = 0; round < Number(process.argv[2]); round++) {
    for (const [name, [content, html]] of Object.entries(sides)) {
      const page = await browser.newPage();
      await page.setContent(html);
      await page.addScriptTag({ content });
      // The page is painted and at rest, as one that a person sees is.
      await page.screenshot();
      await page.waitForTimeout(500);
      samples[name].push(
        await page.evaluate(() => {
          const start = performance.now();
          if (window.library.snapshot().length !== 1000) throw new Error("The snapshot lacks fields.");
          return performance.now() - start;
        }),
      );
      await page.close();
    }
  }
} finally {
  await browser.close();
}
console.log(JSON.stringify(samples));

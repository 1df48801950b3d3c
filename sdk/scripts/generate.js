// Writes the SDK's types from the OpenAPI document of bin/berth, and the page library that the server embeds.
// A test fails when either file is stale.
import { writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import openapiTS, { astToString } from "openapi-typescript";
import { format } from "prettier";
import { startBerth } from "../test/support/server.js";

export const schemaFile = new URL("../src/schema.ts", import.meta.url);

export const libraryFile = new URL("../../internal/api/native/browser.js", import.meta.url);

export async function bundleLibrary() {
  const entryPoints = [fileURLToPath(new URL("../src/browser/index.ts", import.meta.url))];
  return (await build({ entryPoints, bundle: true, minify: true, format: "esm", write: false })).outputFiles[0].text;
}

export async function generateTypes(serverUrl) {
  const document = await (await fetch(`${serverUrl}/openapi.json`)).json();
  const types = astToString(await openapiTS({ ...document, paths: {} }, { defaultNonNullable: false }));
  const components = /^export interface components .*?^}/ms.exec(types)[0];
  const header = `// Generated from the server's OpenAPI document by "npm run generate". Do not edit.\n\n`;
  return format(header + components, { parser: "typescript", printWidth: 120 });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const berth = await startBerth();
  try {
    await writeFile(schemaFile, await generateTypes(berth.url));
    await writeFile(libraryFile, await bundleLibrary());
  } finally {
    await berth.stop();
  }
}

// Writes src/schema.ts from the OpenAPI document of bin/berth. A test fails when that file is stale.
import { writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import openapiTS, { astToString } from "openapi-typescript";
import { format } from "prettier";
import { startBerth } from "../test/support/server.js";

export const schemaFile = new URL("../src/schema.ts", import.meta.url);

export async function generate(serverUrl) {
  const document = await (await fetch(`${serverUrl}/openapi.json`)).json();
  const types = astToString(await openapiTS({ ...document, paths: {} }, { defaultNonNullable: false }));
  const components = /^export interface components .*?^}/ms.exec(types)[0];
  const header = `// Generated from the server's OpenAPI document by "npm run generate". Do not edit.\n\n`;
  return format(header + components, { parser: "typescript", printWidth: 120 });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const berth = await startBerth();
  try {
    await writeFile(schemaFile, await generate(berth.url));
  } finally {
    await berth.stop();
  }
}

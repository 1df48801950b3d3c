import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

// docs/performance.md has the target, which it misses. This keeps the miss from growing.
test("berth-sdk/browser is under 30 kB, minified and gzipped, and has no dependencies", async (t) => {
  const { outputFiles, metafile } = await build({
    entryPoints: [fileURLToPath(import.meta.resolve("berth-sdk/browser"))],
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
    metafile: true,
  });
  const size = gzipSync(outputFiles[0].contents).length;
  t.diagnostic(`${size} bytes`);
  assert.ok(size < 30_000, `${size} bytes`);
  assert.deepEqual(
    Object.keys(metafile.inputs).filter((path) => path.includes("node_modules")),
    [],
  );
});

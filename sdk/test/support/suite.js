import { readdirSync } from "node:fs";
import { describe } from "node:test";

/** Runs all test files of a directory in this process, so that they share the fixtures that they import. */
export async function runTogether(dir) {
  let loaded;
  const loading = new Promise((resolve) => (loaded = resolve));
  // Otherwise Node could run out of tests between two files, and stop the fixtures. A test that is filtered out skips `before`.
  describe("loading", () => loading);
  try {
    for (const name of readdirSync(dir).sort()) if (name.endsWith(".test.js")) await import(new URL(name, dir));
  } finally {
    loaded();
  }
}

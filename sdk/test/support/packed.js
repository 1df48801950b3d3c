import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url)));
const tarball = fileURLToPath(new URL(`../../../dist/berth-sdk-${version}.tgz`, import.meta.url));

/** A new project into which the tarball of `make dist` is installed, with nothing else. */
export const project = mkdtempSync(join(tmpdir(), "berth-packed-"));
process.on("exit", () => rmSync(project, { recursive: true, force: true }));
writeFileSync(join(project, "package.json"), "{}");
execFileSync("npm", ["install", "--offline", "--no-audit", "--no-fund", tarball], { cwd: project });
writeFileSync(join(project, "all.mjs"), `export * from "berth-sdk"; export * as forGiselle from "berth-sdk/giselle";`);

export const sdk = await import(join(project, "all.mjs"));

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { breaks, describe } from "./support/surface.js";

const root = new URL("../", import.meta.url);
const { name, exports } = JSON.parse(readFileSync(new URL("package.json", root)));
const record = new URL("../released/sdk.txt", root);

test("a program written against a released SDK still compiles", () => {
  const entries = Object.entries(exports).map(([path, { types }]) => [
    name + path.slice(1),
    fileURLToPath(new URL(types, root)),
  ]);
  const released = readFileSync(record, "utf8").split("\n").filter(Boolean);
  assert.ok(released.length > 0 || process.env.BERTH_FREEZE, `the record is empty: run "make freeze"`);
  assert.deepEqual(breaks(released, describe(Object.fromEntries(entries), released)), []);
  if (process.env.BERTH_FREEZE) writeFileSync(record, describe(Object.fromEntries(entries)).join("\n") + "\n");
});

test("the check tells a break from an addition", (t) => {
  const dir = mkdtempSync(join(tmpdir(), "berth-surface-"));
  t.after(() => rmSync(dir, { recursive: true }));
  const before = `
    export interface Options { id: string; cli?: "a" | "b"; log?: (line: string, part: Part) => void; via?: Client }
    export interface Part { size: number }
    export interface Reply { text: string; parts: Part[]; next?: string }
    export declare class Client { constructor(url: string); send(options: Options): Promise<Reply> }
    export declare function make(): Client;`;
  const breaking = [
    ["export declare function make", "export declare function create"],
    ["export interface Reply", "export {}; interface Reply"],
    ["cli?:", "cli:"],
    ["cli?:", "model: string; cli?:"],
    [` | "b"`, ""],
    [`cli?: "a" | "b";`, ""],
    ["line: string", "line: string | undefined"],
    ["text: string", "text?: string"],
    ["text: string", "text: string | number"],
    ["size: number", "size: string"],
    ["url: string", "url: string, key: string"],
    ["Promise<Reply>", "Reply"],
    ["Promise<Reply>", "Promise<Reply | null>"],
  ];
  const harmless = [
    ["cli?:", "model?: string; cli?:"],
    [`"b"`, `"b" | "c"`],
    ["text: string", "text: string; tokens: number"],
    ["url: string", "url?: string"],
    ["id: string", "id?: string"],
    ["next?:", "next:"],
    ["size: number", "size: number; name: string"],
    ["url: string", "address: string | URL, key?: string"],
    ["send(", "close(force: boolean): void; send("],
  ];
  const changes = [["", ""], ...breaking, ...harmless];
  const files = changes.map(([from, to], i) => {
    writeFileSync(join(dir, `${i}.d.ts`), before.replace(from, to));
    return [`v${i}`, join(dir, `${i}.d.ts`)];
  });
  const all = describe(Object.fromEntries(files));
  const of = (i) => all.filter((fact) => fact.startsWith(`v${i}:`)).map((fact) => fact.replaceAll(`v${i}:`, ""));
  changes.forEach((change, i) => {
    const found = breaks(of(0), of(i));
    assert.equal(found.length > 0, breaking.includes(change), `${change.join(" → ")}: ${found}`);
  });
});

// Takes instructions out of a Codex thread's history. Each line keeps its length, since Codex indexes them by offset.
"use strict";
const { createHash } = require("node:crypto");
const fs = require("node:fs");

const [directory, thread, hash, preface] = process.argv.slice(1);
const isOld = (text) => text.startsWith(preface) || createHash("sha256").update(text).digest("hex") === hash;

// The file is read as Latin-1, so that a length is in bytes.
const withdraw = (line) =>
  line.replace(/(?<="text":)"[^"\\]*(?:\\.[^"\\]*)*"/g, (literal) =>
    literal.length > 2 && isOld(JSON.parse(Buffer.from(literal, "latin1").toString())) ? '"-"'.padEnd(literal.length) : literal,
  );

for (const name of fs.readdirSync(directory, { recursive: true })) {
  if (!name.includes(thread) || !name.endsWith(".jsonl")) continue;
  const path = `${directory}/${name}`;
  const lines = fs.readFileSync(path, "latin1").split("\n");
  const text = lines.map((line) => (line.includes('"role":"developer"') ? withdraw(line) : line)).join("\n");
  fs.writeFileSync(path, text, { encoding: "latin1", flag: "r+" });
}

// Takes instructions out of a Codex thread's history. Each line keeps its length, since Codex indexes them by offset.
"use strict";
const { createHash } = require("node:crypto");
const fs = require("node:fs");

const [directory, thread, outdated] = process.argv.slice(1);
const { own, file, hash, preface } = JSON.parse(outdated);
const isOwn = (text) => text.startsWith(preface) || createHash("sha256").update(text).digest("hex") === hash;
const isFile = (text) => text.startsWith("# AGENTS.md instructions") && text.endsWith("</INSTRUCTIONS>");

// The file is read as Latin-1, so that a length is in bytes.
const blank = (line, before, isOld) =>
  line.replace(new RegExp(`(${before}"text":)("[^"\\\\]*(?:\\\\.[^"\\\\]*)*")`, "g"), (all, key, literal) =>
    literal.length > 2 && isOld(JSON.parse(Buffer.from(literal, "latin1").toString())) ? key + '"-"'.padEnd(literal.length) : all,
  );

function withdraw(line) {
  if (own && line.includes('"role":"developer"')) line = blank(line, "", isOwn);
  if (file && line.includes('"role":"user"')) line = blank(line, "", isFile);
  // Without its record of what it has sent, Codex sends the files again, even if they are the same.
  return file ? blank(line, '"agents_md":\\{(?:"directory":(?:null|"[^"]*"),)?', () => true) : line;
}

for (const name of fs.readdirSync(directory, { recursive: true })) {
  if (!name.includes(thread) || !name.endsWith(".jsonl")) continue;
  const path = `${directory}/${name}`;
  const lines = fs.readFileSync(path, "latin1").split("\n");
  const text = lines.map(withdraw).join("\n");
  fs.writeFileSync(path, text, { encoding: "latin1", flag: "r+" });
}

// OpenCode's tools for searches and skills need ripgrep, which it would fetch from GitHub. Where there is none, this stands in for
// the two uses that they make of it: "--files" and "--json".
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

export function ensureRipgrep(overrides) {
  if (Bun.which("rg")) return;
  const dir = path.join(import.meta.dir, "bin");
  fs.mkdirSync(dir, { recursive: true });
  fs.writeFileSync(path.join(dir, "rg"), `#!/bin/sh\nBUN_BE_BUN=1 exec '${process.execPath}' --no-env-file --config=/dev/null '${import.meta.path}' -- "$@"\n`, { mode: 0o755 });
  overrides.push({ name: "PATH", original: process.env.PATH });
  process.env.PATH += ":" + dir;
}

// list returns the files below the working directory, but for those that git ignores.
function list() {
  try {
    const names = execFileSync("git", ["-c", "core.fsmonitor=false", "ls-files", "-zco", "--exclude-standard"], { stdio: "pipe", maxBuffer: 1 << 30 }).toString();
    if (names) return names.split("\0").filter((name) => name && fs.existsSync(name));
  } catch {
    // It is no repository.
  }
  return new Bun.Glob("**").scanSync({ dot: true });
}

function* matching(args) {
  const globs = args.filter((arg) => arg.startsWith("--glob=")).map((arg) => arg.slice("--glob=".length));
  const rules = globs.map((glob) => ({ wanted: !glob.startsWith("!"), glob: new Bun.Glob(glob.replace(/^!/, "").replace(/^(?!.*\/)/, "**/").replace(/^\.?\//, "")) }));
  for (const name of list()) if (rules.every(({ wanted, glob }) => glob.match(name) === wanted)) yield name;
}

function search(pattern, name) {
  const stat = fs.statSync(name);
  const content = stat.isFile() && stat.size < 64 << 20 ? fs.readFileSync(name, "utf8") : "";
  if (content.includes("\0")) return;
  for (const [i, line] of content.split("\n").entries()) {
    if (!pattern.test(line)) continue;
    const data = { path: { text: name }, lines: { text: line.slice(0, 2000) }, line_number: i + 1, absolute_offset: 0, submatches: [] };
    console.log(JSON.stringify({ type: "match", data }));
  }
}

if (import.meta.main) {
  const args = process.argv.slice(2);
  if (args.includes("--files")) {
    for (const name of matching(args)) console.log(name);
  } else {
    const [source, target] = args.slice(-2);
    try {
      const pattern = new RegExp(source.replace(/^\(\?i\)/, ""), source.startsWith("(?i)") ? "i" : "");
      for (const name of target === "." ? matching(args.slice(0, -2)) : [target]) search(pattern, name);
    } catch (error) {
      console.error(error instanceof SyntaxError ? `regex parse error: ${error.message}` : error.message);
      process.exitCode = 2;
    }
  }
}

// This works out what an edit will do. OpenCode also takes a passage that matches only loosely: then only the files are known.
import fs from "node:fs";
import path from "node:path";

const bom = "\ufeff";

function read(file) {
  try {
    return fs.statSync(file).isFile() ? fs.readFileSync(file, "utf8") : undefined;
  } catch {
    return undefined;
  }
}

// Each of these returns, by path, a file's new text: null if it is deleted, and undefined if that is not known.
const tools = {
  write({ filePath, content }, resolve) {
    const keepsMark = read(resolve(filePath))?.startsWith(bom) && !content.startsWith(bom);
    return [[resolve(filePath), keepsMark ? bom + content : content]];
  },

  edit({ filePath, oldString, newString, replaceAll }, resolve) {
    const before = read(resolve(filePath));
    if (oldString === "") return [[resolve(filePath), newString]];
    const ending = (text) => (before?.includes("\r\n") ? text.replace(/\r?\n/g, "\r\n") : text.replaceAll("\r\n", "\n"));
    const around = before?.split(ending(oldString)) ?? [];
    return [[resolve(filePath), around.length === 2 || (replaceAll && around.length > 2) ? around.join(ending(newString)) : undefined]];
  },

  apply_patch({ patchText }, resolve) {
    const sections = patchText.replace(/^\*\*\* End Patch[^]*/m, "").split(/^(?=\*\*\* (?:Add|Update|Delete) File:)/m).slice(1);
    return sections.flatMap((section) => {
      const [head, ...lines] = section.replace(/\n$/, "").split("\n");
      const [, verb, name] = /^\*\*\* (\w+) File:([^]*)/.exec(head);
      const file = resolve(name.trim());
      if (verb === "Delete") return [[file, null]];
      if (verb === "Add") return [[file, lines.filter((line) => line.startsWith("+")).map((line) => line.slice(1) + "\n").join("")]];
      const movedTo = lines[0]?.startsWith("*** Move to:") ? lines.shift().slice("*** Move to:".length).trim() : "";
      const after = patched(read(file), lines);
      return movedTo ? [[file, null], [resolve(movedTo), after]] : [[file, after]];
    });
  },
};

// patched returns a file's text after the hunks in a patch's lines.
function patched(before, patch) {
  if (before === undefined) return undefined;
  const mark = before.startsWith(bom) ? bom : "";
  const lines = before.slice(mark.length).replace(/\n$/, "").split("\n");
  let from = 0;
  for (const hunk of ("\n" + patch.join("\n")).split("\n@@").slice(1)) {
    const [context, ...body] = hunk.split("\n");
    const side = (sign) => body.filter((line) => line[0] === " " || line[0] === sign).map((line) => line.slice(1));
    const find = (wanted) => lines.findIndex((_, at) => at >= from && wanted.every((line, i) => lines[at + i]?.trim() === line.trim()));
    if (context.trim() && (from = find([context]) + 1) === 0) return undefined;
    const [old, fresh] = [side("-"), side("+")];
    const at = old.length > 0 ? find(old) : lines.length;
    if (at < 0) return undefined;
    lines.splice(at, old.length, ...fresh);
    from = at + fresh.length;
  }
  return mark + lines.join("\n") + "\n";
}

// foresee returns the locations and the content of an edit's tool call. It throws if the arguments are malformed.
export function foresee(tool, args, directory) {
  const changes = tools[tool](args, (name) => (path.isAbsolute(name) ? name : path.join(directory, name)));
  return {
    locations: changes.map(([path]) => ({ path })),
    content: changes.filter(([, text]) => text !== undefined).map(([path, text]) => ({ type: "diff", path, newText: text ?? "", _meta: { exact: true, deletes: text === null } })),
  };
}

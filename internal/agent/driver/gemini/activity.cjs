// The preloaded script runs this once Gemini CLI's own classes have loaded. It reports what ACP leaves out of the agent's work.
"use strict";
const fs = require("node:fs");

module.exports = (core, notify, { maxFile }) => {
  // around puts change in place of a method. It gets the object, a function that calls the original, and the arguments.
  function around(type, name, change) {
    const original = type?.prototype[name];
    if (!original) return console.error(`berth: this Gemini CLI has no ${name}`);
    type.prototype[name] = function (...args) {
      return change(this, original.bind(this), ...args);
    };
  }

  // An edit's file is told as it is, and as it will be.
  around(core.StandardFileSystemService, "writeTextFile", (_, write, path, text) => {
    const stat = fs.statSync(path, { throwIfNoEntry: false });
    if (text.length <= maxFile && (!stat || (stat.isFile() && stat.size <= maxFile))) {
      notify("_berth/write", { path, text, before: stat && { content: fs.readFileSync(path, "base64"), mode: stat.mode & 0o777 } });
    }
    return write(path, text);
  });
};

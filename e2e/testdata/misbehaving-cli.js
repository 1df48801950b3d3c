#!/usr/bin/env node
// Speaks enough of Claude Code's protocol to misbehave as each message says.
const fs = require("fs");

function write(fd, text) {
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; ) {
    try {
      at += fs.writeSync(fd, bytes, at);
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    }
  }
}
const line = (message) => JSON.stringify(message) + "\n";
const send = (message) => write(1, line(message));
const delta = (text) => ({ type: "stream_event", event: { type: "content_block_delta", index: 0, delta: { type: "text_delta", text } } });
const finish = () => send({ type: "result", is_error: false });
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

const acts = {
  fine() { send(delta("fine")); finish(); },
  long(size) { send(delta("x".repeat(Number(size)))); finish(); },
  bytewise() {
    for (const byte of Buffer.from(line(delta("日本語 🎉")))) { write(1, [byte]); block(1); }
    finish();
  },
  noisy() {
    write(2, "e".repeat(10 << 20) + "\n");
    block(300);
    write(1, "Welcome to the banner\n{ not JSON\n[1]\n\n");
    send({ type: "something_new", message: 7 });
    acts.fine();
  },
  ask() { send({ type: "control_request", request_id: "q", request: { subtype: "new_kind_of_request" } }); },
  linger() { acts.fine(); block(Infinity); },
  silent() { send(delta("and then")); block(Infinity); },
  crash() { write(2, "segmentation fault in frobnicator\n"); process.exit(3); },
  quit() { send(delta("half")); process.exit(0); },
  midline() { send(delta("half")); write(1, '{"type":"resu'); block(Infinity); },
};

require("readline").createInterface({ input: process.stdin }).on("line", (text) => {
  const message = JSON.parse(text);
  if (message.type === "control_request") return send({ type: "control_response" });
  if (message.type === "control_response") return acts.fine();
  const [act, argument] = message.message.content.at(-1).text.split(" ");
  acts[act](argument);
});

// Repeats the request on standard input, on one connection to the URL in its argument, and prints the median of the
// milliseconds to the first byte of a reply's body.
const http = require("node:http");
const { json } = require("node:stream/consumers");
const { setTimeout: pause } = require("node:timers/promises");

const warmUp = 50;
const requests = 100;
const agent = new http.Agent({ keepAlive: true });

const firstByte = (url, headers, body) =>
  new Promise((resolve, reject) => {
    const began = performance.now();
    const request = http.request(url, { method: "POST", headers, agent }, (reply) => {
      let took;
      reply.once("data", () => (took = performance.now() - began));
      reply.on("end", () => (reply.statusCode === 200 ? resolve(took) : reject(new Error(`HTTP ${reply.statusCode}`))));
    });
    request.on("error", reject).end(body);
  });

json(process.stdin).then(async ({ Path, Header, Body }) => {
  const body = Buffer.from(Body);
  const samples = [];
  while (samples.length < warmUp + requests) {
    samples.push(await firstByte(process.argv[1] + Path, Header, body));
    await pause(5); // A CLI too does something between two calls.
  }
  process.stdout.write(String(samples.slice(warmUp).sort((a, b) => a - b)[requests / 2]));
});

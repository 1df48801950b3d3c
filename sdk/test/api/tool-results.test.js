import assert from "node:assert/strict";
import { test } from "node:test";
import { z } from "zod";
import { sdk } from "../support/packed.js";
import { key, unique } from "../support/server.js";
import { server } from "../support/shared-server.js";
import { aiVersions } from "../support/versions.js";

const png = "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAAAAADhZOFXAAAAEklEQVR4nGJigAIKGYAAAAD//wLQABEmOnSlAAAAAElFTkSuQmCC";
const mediaType = "image/png";

const shared = [
  { type: "image-data", data: png, mediaType },
  { type: "file-data", data: png, mediaType },
  { type: "image-url", url: `data:${mediaType};base64,${png}` },
];
const of6 = [...shared, { type: "media", data: png, mediaType }];
const of7 = [...shared, { type: "file", data: { type: "data", data: Buffer.from(png, "base64") }, mediaType }];

for (const version of aiVersions) {
  test(`${version}: a tool with a union for its input shows the model images`, async (t) => {
    globalThis.AI_SDK_LOG_WARNINGS = false; // `ai` 7 deprecates the older parts, and still takes them.
    t.after(() => delete globalThis.AI_SDK_LOG_WARNINGS);
    const { generateText, stepCountIs, tool } = await import(version);
    const images = version === "ai" ? of7 : of6;
    const pdf = { type: "file-data", data: "JVBERi0xLjQ=", mediaType: "application/pdf" };
    const inputs = [];
    const chart = tool({
      inputSchema: z.discriminatedUnion("kind", [
        z.object({ kind: z.literal("line"), "x range": z.tuple([z.number(), z.number()]) }),
        z.object({ kind: z.literal("pie") }),
      ]),
      execute: (input) => inputs.push(input),
      toModelOutput: () => ({ type: "content", value: [{ type: "text", text: "A chart." }, ...images, pdf] }),
    });
    const mark = unique();
    const { text } = await generateText({
      model: sdk.berth({ baseUrl: server.url, headers: { authorization: `Bearer ${key}` } }),
      prompt: `${mark} MCP client.chart {"kind": "line", "x_range": [1, 2]}`,
      tools: { chart },
      stopWhen: stepCountIs(2),
    });
    assert.deepEqual(inputs, [{ kind: "line", "x range": [1, 2] }]);
    assert.match(text, /A chart\..*\[file(-data)? application\/pdf\]/s);
    const { output } = JSON.parse(server.modelCalls(mark).at(-1).body).input.at(-1);
    assert.deepEqual(
      output.filter((part) => part.type === "input_image").map((part) => part.image_url),
      images.map(() => `data:${mediaType};base64,${png}`),
    );
  });
}

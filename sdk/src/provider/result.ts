import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { ChatEvent } from "../types.js";
import { defined } from "./agent.js";

type Format = LanguageModelV3CallOptions["responseFormat"];

/** The output schema for a call that wants JSON. With no schema of its own, any JSON fits. */
export function outputSchemaOf(format: Format): object | undefined {
  if (format?.type !== "json") return undefined;
  return { ...format.schema, ...defined({ title: format.name, description: format.description }) };
}

/**
 * Makes a turn's result its only text, since the AI SDK parses all of a step's text. So there is none until berth has
 * checked the result.
 */
export async function* resultAsText(events: AsyncIterable<ChatEvent>): AsyncGenerator<ChatEvent, void> {
  for await (const event of events) {
    if (event.type === "turn.finished" && event.result !== undefined) {
      const { seq, turn, time } = event;
      yield { type: "text.delta", seq, turn, time, id: "result", text: JSON.stringify(event.result) };
    }
    if (event.type !== "text.delta") yield event;
  }
}

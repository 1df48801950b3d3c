import type { ChatEvent, Schemas } from "../types.js";

/** A line of the run's stream. Its type says which fields are set. */
export interface Line {
  type: string;
  [field: string]: unknown;
}

type Body<E> = E extends ChatEvent ? Omit<E, "seq" | "turn" | "time"> : never;

const names: Record<string, string> = { snapshot_request: "getFormSnapshot", execute_request: "executeFormActions" };

/** Turns Giselle's lines into berth's events, so that both providers share one mapping. */
export async function* toEvents(lines: AsyncIterable<Line>): AsyncGenerator<ChatEvent, void> {
  let seq = 0;
  let block = 0;
  let failure = "The turn failed.";

  function translate({ type, ...line }: Line): Body<ChatEvent> | undefined {
    const text = (name: string): string => (typeof line[name] === "string" ? line[name] : "");
    switch (type) {
      case "message": {
        const id = line.delta ? `${block}` : `whole${++block}`;
        return line.role === "assistant" && line.content
          ? { type: "text.delta", id, text: text("content") }
          : undefined;
      }
      case "tool_use":
        return {
          type: "tool.started",
          id: text("tool_id"),
          name: text("tool_name"),
          kind: "other",
          input: line.parameters ?? {},
        };
      case "tool_result":
        return {
          type: "tool.finished",
          id: text("tool_id"),
          output: text("output"),
          is_error: line.status !== "success",
        };
      case "artifact":
        return {
          type,
          path: text("path"),
          size: Number(line.size_bytes),
          media_type: text("mime_type"),
          url: text("url"),
        };
      case "snapshot_request":
      case "execute_request": {
        const { requestId, ...input } = line;
        return {
          type: "call.requested",
          id: requestId as string,
          kind: "tool",
          name: names[type] ?? "",
          input,
          expires_at: "",
        };
      }
      case "stderr":
        if (text("content").startsWith("[error] ")) failure = text("content").slice("[error] ".length);
        return undefined;
      case "result": {
        const usage = line.usage as Schemas["Usage"];
        const error = { code: "turn_failed", message: failure };
        const finish_reason = line.finish_reason as Schemas["TurnFinished"]["finish_reason"];
        return line.status === "success"
          ? { type: "turn.finished", status: "completed", usage }
          : { type: "turn.finished", status: "failed", usage, error, finish_reason };
      }
      default:
        return undefined;
    }
  }

  for await (const line of lines) {
    const body = translate(line);
    if (body) yield { ...body, seq: ++seq, turn: 0, time: "" };
  }
}

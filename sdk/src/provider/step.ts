import type {
  LanguageModelV3Content,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart as Part,
  LanguageModelV3StreamResult,
  LanguageModelV3ToolCallPart,
  SharedV3Warning,
} from "@ai-sdk/provider";
import { BerthError, causeOf } from "../http.js";
import { finish } from "./parts.js";

/** One call of the model: a turn, or the part of it up to the next call. */
export interface Step {
  parts: AsyncIterable<Part> | Part[];
  warnings: SharedV3Warning[];
  headers?: Record<string, string>;
  signal: AbortSignal | undefined;
  /** The tool calls of the turn's earlier steps. */
  earlier?: LanguageModelV3ToolCallPart[];
  /** Stops the turn on the server, if one has begun. */
  cancel?: () => Promise<unknown>;
}

/** Yields a step's parts. A failure is an error part, and an abort cancels the turn before it is thrown. */
async function* run({ parts, warnings, signal, cancel }: Step): AsyncGenerator<Part, void> {
  let cancelling: Promise<unknown> | undefined;
  const abort = (): void => void (cancelling = cancel?.().catch(() => undefined));
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  try {
    yield { type: "stream-start", warnings };
    for await (const part of parts) {
      signal?.throwIfAborted();
      yield part;
    }
  } catch (cause) {
    signal?.throwIfAborted();
    const cut = new BerthError("unfinished", `The stream was cut: ${causeOf(cause)}`, { cause });
    yield { type: "error", error: cause instanceof BerthError ? cause : cut };
    yield finish({ unified: "error", raw: undefined });
  } finally {
    // Some servers abort a request's signal after its response, and a turn that waits for a call must outlive that.
    signal?.removeEventListener("abort", abort);
    await cancelling;
  }
}

export function streamOf(step: Step): LanguageModelV3StreamResult {
  const parts = run(step);
  const stream = new ReadableStream<Part>({
    async pull(controller) {
      const next = await parts.next();
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
    cancel: () => void parts.return().catch(() => undefined),
  });
  return { stream, response: { headers: step.headers } };
}

export async function resultOf(step: Step): Promise<LanguageModelV3GenerateResult> {
  const content: LanguageModelV3Content[] = [];
  let block = { text: "" };
  for await (const part of run(step)) {
    switch (part.type) {
      case "text-start":
      case "reasoning-start":
        content.push((block = { type: part.type === "text-start" ? "text" : "reasoning", text: "" } as never));
        break;
      case "text-delta":
      case "reasoning-delta":
        block.text += part.delta;
        break;
      case "tool-result": {
        // generateText takes a result only beside its call, which was in an earlier step if it waited for approval.
        const call = step.earlier?.find(({ toolCallId }) => toolCallId === part.toolCallId);
        if (call) {
          const { type, toolCallId, toolName, input } = call;
          content.push({
            type,
            toolCallId,
            toolName,
            input: JSON.stringify(input),
            providerExecuted: true,
            dynamic: true,
          });
        }
        content.push(part);
        break;
      }
      case "tool-call":
      case "tool-approval-request":
        content.push(part);
        break;
      case "error":
        throw part.error;
      case "finish": {
        const { finishReason, usage, providerMetadata } = part;
        const response = { headers: step.headers };
        return { content, finishReason, usage, providerMetadata, warnings: step.warnings, response };
      }
    }
  }
  throw new BerthError("unfinished", "The step ended with no finish.");
}

import type { DynamicToolUIPart, UIMessage } from "ai";
import type { ReactNode } from "react";
import { Icon } from "./icon";
import { Alert } from "./status";

export type ChatMessage = UIMessage<{ status?: string; error?: { message: string } }>;

/** What the agent wrote is shown as text, and never as HTML. */
export function Message({ message: { role, parts, metadata }, action }: { message: ChatMessage; action: ReactNode }) {
  return (
    <article className={`message from-${role}`} aria-label={role === "user" ? "You" : "Agent"}>
      {action}
      {passagesOf(parts).map((passage, index) =>
        typeof passage === "string" ? (
          <p key={index} className="text">
            {passage}
          </p>
        ) : (
          <Steps key={index} steps={passage} />
        ),
      )}
      {metadata?.status === "cancelled" && <p className="muted">Stopped</p>}
      {metadata?.error && <Alert message={metadata.error.message} />}
    </article>
  );
}

/** A message's texts, and the runs of tools between them. */
function passagesOf(parts: ChatMessage["parts"]) {
  const passages: (string | DynamicToolUIPart[])[] = [];
  for (const part of parts) {
    const last = passages.at(-1);
    if (part.type === "text") passages.push(part.text);
    else if (part.type !== "dynamic-tool") continue;
    else if (Array.isArray(last)) last.push(part);
    else passages.push([part]);
  }
  return passages;
}

function Steps({ steps }: { steps: DynamicToolUIPart[] }) {
  const running = steps.find((step) => step.state.startsWith("input-"));
  return (
    <details className="steps">
      <summary>
        <Icon name="chevron" />
        {steps.length === 1 ? "1 step" : `${steps.length} steps`}
        {running && <code>{describe(running)}</code>}
      </summary>
      {steps.map((step) => (
        <pre key={step.toolCallId}>
          <strong>{describe(step)}</strong>
          {step.errorText ?? (step.output as { output?: string } | undefined)?.output}
        </pre>
      ))}
    </details>
  );
}

function describe({ toolName, input }: DynamicToolUIPart): string {
  const { command, path } = (input ?? {}) as { command?: string; path?: string };
  return command ?? `${toolName} ${path ?? JSON.stringify(input) ?? ""}`;
}

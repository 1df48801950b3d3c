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
      {parts.map((part, index) => (
        <Part key={index} part={part} />
      ))}
      {metadata?.status === "cancelled" && <p className="muted">Stopped</p>}
      {metadata?.error && <Alert message={metadata.error.message} />}
    </article>
  );
}

function Part({ part }: { part: ChatMessage["parts"][number] }) {
  switch (part.type) {
    case "text":
      return <p className="text">{part.text}</p>;
    case "reasoning":
      return <Step title="Thought">{part.text.replaceAll("**", "")}</Step>;
    case "dynamic-tool":
      return <Tool part={part} />;
    default:
      return null;
  }
}

function Tool({ part }: { part: DynamicToolUIPart }) {
  const { command, path } = (part.input ?? {}) as { command?: string; path?: string };
  const output = part.errorText ?? (part.output as { output?: string } | undefined)?.output;
  const title = command ? "Ran" : "Used";
  return (
    <Step title={part.state === "output-error" ? "Failed" : title} hint={command ?? `${part.toolName} ${path ?? ""}`}>
      {[command ?? JSON.stringify(part.input), output].filter(Boolean).join("\n\n")}
    </Step>
  );
}

function Step({ title, hint, children }: { title: string; hint?: string; children: string }) {
  return (
    <details className="step">
      <summary>
        <Icon name="chevron" />
        {title}
        {hint && <code>{hint}</code>}
      </summary>
      <pre>{children}</pre>
    </details>
  );
}

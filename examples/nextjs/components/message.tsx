import type { DynamicToolUIPart, UIMessage } from "ai";
import type { Field, Report } from "berth-sdk/browser";
import type { ReactNode } from "react";
import { Icon } from "./icon";
import { Alert } from "./status";

/** A message has metadata if it comes from berth's history, or was cut short or refused. */
export type ChatMessage = UIMessage<
  { status?: string; error?: { message: string } },
  Record<string, never>,
  {
    getFormSnapshot: { input: unknown; output: { fields: Field[] } };
    executeFormActions: { input: unknown; output: { report: Report } };
  }
>;

interface Artifact {
  path: string;
  size: number;
  url: string;
}

/** What the agent wrote is shown as text, and never as HTML or Markdown: a receipt can tell it what to write. */
export function Message({ message, live, stopped }: { message: ChatMessage; live: boolean; stopped: boolean }) {
  const { role, parts, metadata } = message;
  return (
    <article className={`message from-${role}`} aria-label={role === "user" ? "You" : "Assistant"}>
      {parts.map((part, index) => (
        <Part key={index} part={part} />
      ))}
      {!live && (stopped || metadata?.status === "cancelled") && <p className="step">Stopped</p>}
      {metadata?.error && <Alert message={metadata.error.message} />}
    </article>
  );
}

function Part({ part }: { part: ChatMessage["parts"][number] }) {
  switch (part.type) {
    case "text":
      return <p className="text">{part.text}</p>;
    case "file":
      return (
        <p className="chip">
          <Icon name="file" />
          <span>{part.filename}</span>
        </p>
      );
    case "reasoning":
      return <Fold title="Reasoning">{part.text.replaceAll("**", "")}</Fold>;
    case "tool-getFormSnapshot":
      return <Step error={part.errorText}>{part.output && "Read the form"}</Step>;
    case "tool-executeFormActions":
      return <Step error={part.errorText}>{part.output && summary(part.output.report)}</Step>;
    case "dynamic-tool":
      if (part.toolName !== "artifact") return <SandboxTool part={part} />;
      return part.state === "output-available" && <Download {...(part.output as Artifact)} />;
    default:
      return null;
  }
}

const summary = ({ applied, skipped }: Report) =>
  `Changed ${applied} ${applied === 1 ? "field" : "fields"}${skipped > 0 ? `, and skipped ${skipped}` : ""}`;

function Step({ error, children }: { error?: string; children?: string }) {
  if (!error && !children) return null;
  return (
    <p className="step">
      <Icon name={error ? "alert" : "check"} />
      {error ?? children}
    </p>
  );
}

function Fold({ title, hint, children }: { title: string; hint?: string; children: ReactNode }) {
  return (
    <details>
      <summary className="step">
        <Icon name="chevron" />
        {title}
        {hint && <code>{hint}</code>}
      </summary>
      <div className="folded">{children}</div>
    </details>
  );
}

function SandboxTool({ part }: { part: DynamicToolUIPart }) {
  const { command, path } = (part.input ?? {}) as { command?: string; path?: string };
  const output = part.errorText ?? (part.output as { output?: string } | undefined)?.output;
  const name = command ? "Command" : part.toolName;
  return (
    <Fold title={part.state === "output-error" ? `${name} failed` : name} hint={command ?? path}>
      <pre>{[command ? `$ ${command}` : JSON.stringify(part.input), output].filter(Boolean).join("\n\n")}</pre>
    </Fold>
  );
}

function Download({ path, size, url }: Artifact) {
  return (
    <a className="download" href={`${url}&download=1`}>
      <span className="logo">
        <Icon name="file" />
      </span>
      <span className="name">
        <strong>{path.split("/").pop()}</strong>
        <span className="muted">{size < 1000 ? `${size} bytes` : `${(size / 1000).toFixed(1)} kB`}</span>
      </span>
      <Icon name="download" />
    </a>
  );
}

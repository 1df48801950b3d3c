import type { Schemas } from "berth-sdk";
import { dollars, duration } from "../format";

export const kindNames = {
  queued: "Queued",
  waking: "Waking the sandbox",
  starting: "Starting the CLI",
  model: "Model",
  tool: "Tools",
  waiting: "Waiting for a person",
  checkpoint: "Saving files",
  other: "The CLI's own work",
};

type Kind = keyof typeof kindNames;

/** A row of a timeline: a span, or a model call. */
export interface Stretch {
  key: string;
  kind: Kind;
  name: string;
  /** Absent if it has ended well. */
  state?: "running" | "failed" | "cancelled";
  /** From the turn's start. */
  startMs: number;
  ms: number;
  firstByteMs?: number;
  details: Record<string, string | undefined>;
}

/** The kinds of work that took any time, longest first. */
export function totalsOf(timing: Schemas["Timing"]): { kind: Kind; ms: number }[] {
  return (Object.keys(kindNames) as Kind[])
    .map((kind) => ({ kind, ms: timing[kind === "tool" ? "tools_ms" : (`${kind}_ms` as const)] }))
    .filter(({ ms }) => ms > 0)
    .sort((a, b) => b.ms - a.ms);
}

/** A total, and those of its parts that are not zero. */
function tokens(total: number, parts: Record<string, number | undefined>): string {
  const some = Object.entries(parts).flatMap(([name, n]) => (n ? `${n.toLocaleString("en")} ${name}` : []));
  return total.toLocaleString("en") + (some.length > 0 ? ` (${some.join(", ")})` : "");
}

function usageDetails(usage: Schemas["Usage"]): Stretch["details"] {
  if (usage.input_tokens + usage.output_tokens === 0) return {};
  const mark = usage.estimated ? ", estimated" : "";
  const cache = { cached: usage.cached_input_tokens, "written to the cache": usage.cache_write_tokens };
  return {
    "Input tokens": tokens(usage.input_tokens, cache) + mark,
    "Output tokens": tokens(usage.output_tokens, { reasoning: usage.reasoning_tokens }) + mark,
    Cost: usage.cost_usd === undefined ? "Unknown: no price is set" : dollars(usage.cost_usd) + mark,
  };
}

function ofCall(call: Schemas["ModelCall"], index: number, startMs: number): Stretch {
  const { model, status, duration_ms: ms, first_byte_ms: firstByteMs } = call;
  return {
    key: `model ${index}`,
    kind: "model",
    name: model || kindNames.model,
    state: status === "completed" ? undefined : status,
    startMs,
    ms,
    firstByteMs: firstByteMs ?? ms,
    details: {
      Model: model,
      Provider: call.provider,
      Status: call.code ? `${status}: ${call.code}` : status,
      "HTTP status": call.http_status?.toString(),
      Tries: call.tries > 0 ? String(call.tries) : undefined,
      "Began at": duration(startMs),
      "First byte": firstByteMs === undefined ? undefined : duration(firstByteMs),
      Duration: duration(ms),
      ...usageDetails(call.usage),
      "Request id": call.request_id,
    },
  };
}

function ofSpan(span: Schemas["Span"], startMs: number): Stretch {
  const { kind, name, id, duration_ms: ms } = span;
  return {
    key: `${kind} ${id} ${span.started_at}`,
    kind,
    name: (kind === "tool" && name) || kindNames[kind],
    state: span.running ? "running" : span.failed ? "failed" : undefined,
    startMs,
    ms,
    details: {
      [kind === "tool" ? "Tool" : "For"]: name,
      "Began at": duration(startMs),
      Duration: duration(ms),
      Id: id,
      "Within the tool": span.parent_id,
    },
  };
}

/** A turn's spans and model calls, in the order of their starts. */
export function stretchesOf({ started_at: start, spans, model_calls: calls }: Schemas["Turn"]): Stretch[] {
  const since = (time: string): number => Math.max(0, Date.parse(time) - Date.parse(start));
  return [
    ...spans.map((span) => ofSpan(span, since(span.started_at))),
    ...calls.map((call, i) => ofCall(call, i, since(call.started_at))),
  ].sort((a, b) => a.startMs - b.startMs);
}

import type { Chat, Schemas } from "berth-sdk";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { duration, plural } from "../format";
import { useLoad, visible } from "../hooks";
import { useStore } from "../store";
import { Loaded } from "../ui";
import { type Stretch, kindNames, stretchesOf, totalsOf } from "./stretches";

const rowsAtOnce = 100;
const refreshMs = 1000;

const percent = (part: number, whole: number): string => `${(100 * part) / (whole || 1)}%`;

/** Where the time went, with each moment counted once. */
function Totals({ timing }: { timing: Schemas["Timing"] }): VNode {
  const totals = totalsOf(timing);
  return (
    <>
      <div class="shares" aria-hidden="true">
        {totals.map(({ kind, ms }) => (
          <i data-kind={kind} style={{ flexGrow: ms }} />
        ))}
      </div>
      <ul class="legend" aria-label="Where the time went">
        {totals.map(({ kind, ms }) => (
          <li>
            <i data-kind={kind} />
            {kindNames[kind]} <strong>{duration(ms)}</strong>
            <span class="muted">{Math.round((100 * ms) / timing.total_ms) || "<1"}%</span>
          </li>
        ))}
      </ul>
    </>
  );
}

function Row({ stretch, totalMs }: { stretch: Stretch; totalMs: number }): VNode {
  const { kind, name, state, startMs, ms, firstByteMs, details } = stretch;
  return (
    <details>
      <summary>
        <span class="name">
          <bdi class="clip">{name}</bdi>
          {state && <span class={`badge ${state === "failed" ? "bad" : "warn"}`}>{state}</span>}
        </span>
        <span class="track">
          <i data-kind={kind} style={{ left: percent(startMs, totalMs), width: percent(ms, totalMs) }}>
            {firstByteMs !== undefined && <i style={{ width: percent(firstByteMs, ms) }} />}
          </i>
        </span>
        <span class="muted">{duration(ms)}</span>
      </summary>
      <dl>
        {Object.entries(details).map(
          ([term, value]) =>
            value && (
              <div key={term}>
                <dt>{term}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
    </details>
  );
}

function Waterfall({ record }: { record: Schemas["Turn"] }): VNode {
  const [shown, setShown] = useState(rowsAtOnce);
  const stretches = stretchesOf(record);
  const totalMs = record.timing.total_ms;
  return (
    <div class="waterfall">
      <div class="axis" aria-hidden="true">
        <small>0</small>
        <small>{duration(totalMs / 2)}</small>
        <small>{duration(totalMs)}</small>
      </div>
      {stretches.slice(0, shown).map((stretch) => (
        <Row key={stretch.key} stretch={stretch} totalMs={totalMs} />
      ))}
      {stretches.length > shown && (
        <button onClick={() => setShown(shown + rowsAtOnce)}>
          Show more of {plural(stretches.length - shown, "later row")}
        </button>
      )}
    </div>
  );
}

function Drawing({ record }: { record: Schemas["Turn"] }): VNode {
  const { timing, status, model_calls: calls } = record;
  const top = useRef<HTMLParagraphElement>(null);
  // The conversation keeps to its end as it grows, which would push the totals out of sight.
  useEffect(() => void top.current?.scrollIntoView({ block: "nearest" }), []);
  return (
    <>
      <p ref={top}>
        <strong>{duration(timing.total_ms)}</strong>
        {status === "running" && " so far"}
        {calls.length > 0 && `, with ${plural(calls.length, "model call")}`}
      </p>
      <Totals timing={timing} />
      <Waterfall record={record} />
      {calls.length > 0 && <small>A model call's bar is pale until its first byte.</small>}
      {!record.usage && status !== "running" && (
        <small>This chat has no record of the turn's model calls. A fork does not inherit those.</small>
      )}
      {record.spans_omitted && <small>Not drawn: {plural(record.spans_omitted, "shorter span")}.</small>}
      {record.trace_id && (
        <small>
          Trace <code>{record.trace_id}</code>
        </small>
      )}
    </>
  );
}

/** A turn's spans and model calls. It follows the turn until that has `ended`. */
export function Timeline({ chat, turn, ended }: { chat: Chat; turn: number; ended: boolean }): VNode {
  const record = useLoad(() => chat.turn(turn), [chat, turn, ended]);
  const isVisible = useStore(visible);
  useEffect(() => {
    if (!isVisible || record.value?.status !== "running") return undefined;
    const timer = setTimeout(record.reload, refreshMs); // From the last reply, so that a slow one is not overtaken.
    return () => clearTimeout(timer);
  }, [record.value, isVisible]);
  return (
    <section class="timeline" aria-label={`Timeline of turn ${turn}`}>
      <Loaded from={record}>{(record) => <Drawing record={record} />}</Loaded>
    </section>
  );
}

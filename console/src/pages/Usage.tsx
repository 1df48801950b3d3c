import type { Schemas } from "berth-sdk";
import { ChartColumn } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { count, duration } from "../format";
import { useLoad } from "../hooks";
import { client } from "../server";
import { Empty, Loaded, Page, Table } from "../ui";

type Rows = Schemas["DailyUsage"][];

const sum = (rows: Rows, of: (row: Rows[number]) => number): number => rows.reduce((total, row) => total + of(row), 0);

const measures = [
  { name: "Turns", format: count, of: (rows: Rows) => sum(rows, (row) => row.turns) },
  { name: "Tokens", format: count, of: (rows: Rows) => sum(rows, (row) => row.input_tokens + row.output_tokens) },
  {
    name: "Mean time to first text",
    format: duration,
    of: (rows: Rows) =>
      sum(rows, (row) => row.first_text_ms * row.text_turns) / (sum(rows, (row) => row.text_turns) || 1),
  },
];

const dayName = (day: string): string =>
  new Date(day).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

function Chart({
  measure: { name, format, of },
  rows,
  days,
}: {
  measure: (typeof measures)[number];
  rows: Rows;
  days: string[];
}): VNode {
  const byDay = Map.groupBy(rows, (row) => row.day);
  const bars = days.map((day) => ({ day: dayName(day), value: of(byDay.get(day) ?? []) }));
  const top = Math.max(...bars.map(({ value }) => value));
  const labels = bars.flatMap(({ day, value }) => (value > 0 ? `${day}: ${format(value)}` : []));
  return (
    <figure class="card chart">
      <figcaption>
        <span class="muted">{name}</span>
        <strong>{format(of(rows))}</strong>
      </figcaption>
      <small>Peak: {format(top)}</small>
      <div role="img" aria-label={`${name} by day. ${labels.join(", ")}`}>
        {bars.map(({ day, value }) => (
          <span title={`${day}: ${format(value)}`}>
            <i style={{ height: `${top && (100 * value) / top}%` }} />
          </span>
        ))}
      </div>
      <footer>
        <small>{bars[0]?.day}</small>
        <small>Today</small>
      </footer>
    </figure>
  );
}

export function Usage(): VNode {
  const [span, setSpan] = useState(30);
  const usage = useLoad(() => client.usage({ days: span }), [span]);
  const days = Array.from({ length: span }, (_, i) =>
    new Date(Date.now() - (span - 1 - i) * 86_400_000).toISOString().slice(0, 10),
  );
  return (
    <Page
      title="Usage"
      lead="By day, in UTC. The gateway counts tokens, so calls that an agent makes by itself are in."
      actions={
        <div class="tabs" role="group" aria-label="Period">
          {[7, 30, 90].map((n) => (
            <button aria-pressed={span === n} onClick={() => setSpan(n)}>
              {n} days
            </button>
          ))}
        </div>
      }
    >
      <Loaded from={usage}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty icon={ChartColumn} title="No usage yet">
              The charts begin with the first turn.
            </Empty>
          ) : (
            <>
              <div class="charts">
                {measures.map((measure) => (
                  <Chart measure={measure} rows={rows} days={days} />
                ))}
              </div>
              <h2>By tenant</h2>
              <Table
                label="Usage by tenant"
                columns={["Tenant", "Turns", "Failed", "Model calls", "Tokens in", "Tokens out"]}
              >
                {[...Map.groupBy(rows, (row) => row.tenant)].map(([tenant, own]) => (
                  <tr>
                    <th scope="row">{tenant}</th>
                    {(["turns", "failed_turns", "model_calls", "input_tokens", "output_tokens"] as const).map(
                      (name) => (
                        <td>{count(sum(own, (row) => row[name]))}</td>
                      ),
                    )}
                  </tr>
                ))}
              </Table>
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

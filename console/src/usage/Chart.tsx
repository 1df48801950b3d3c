import type { VNode } from "preact";
import type { Measure, Rows } from "./measures";
import { type Period, daysOf } from "./Period";

/** A longer period has a bar for each month. */
const maxDays = 120;

const units = {
  day: { of: (day: string) => day, style: { month: "short", day: "numeric" } },
  month: { of: (day: string) => day.slice(0, 7), style: { month: "short", year: "numeric" } },
} as const;

/** `rows` are by day. */
export function Chart({ measure, rows, period }: { measure: Measure; rows: Rows; period: Period }): VNode {
  const { name, of, describe } = measure;
  const days = daysOf(period);
  const unit = days.length > maxDays ? "month" : "day";
  const byDate = Map.groupBy(rows, (row) => units[unit].of(row.day));
  const format = new Intl.DateTimeFormat("en", { ...units[unit].style, timeZone: "UTC" });
  const bars = [...new Set(days.map(units[unit].of))].map((date) => {
    const own = byDate.get(date) ?? [];
    return { date: format.format(new Date(date)), value: of(own), text: describe(own) };
  });
  const peak = bars.reduce((top, bar) => (bar.value > top.value ? bar : top));
  const labels = bars.flatMap(({ date, value, text }) => (value > 0 ? `${date}: ${text}` : []));
  return (
    <figure class="card chart">
      <figcaption>
        <span class="muted">{name}</span>
        <strong>{describe(rows)}</strong>
      </figcaption>
      <small>Peak: {peak.value > 0 ? peak.text : "–"}</small>
      <div role="img" aria-label={`${name} by ${unit}. ${labels.join(", ")}`}>
        {bars.map(({ date, value, text }) => (
          <span title={`${date}: ${text}`}>
            <i style={{ height: `${peak.value && (100 * value) / peak.value}%` }} />
          </span>
        ))}
      </div>
      <footer>
        <small>{bars[0]?.date}</small>
        <small>{bars.at(-1)?.date}</small>
      </footer>
    </figure>
  );
}

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Problem } from "../ui";

/** Days in UTC, both included. */
export interface Period {
  from: string;
  to: string;
}

const dayMs = 86_400_000;

/** It also keeps out a year that is half typed, such as 0002. */
const earliest = "2020-01-01";

const dayAt = (time: number): string => new Date(time).toISOString().slice(0, 10);

export const lastDays = (n: number): Period => ({ from: dayAt(Date.now() - (n - 1) * dayMs), to: dayAt(Date.now()) });

export function daysOf({ from, to }: Period): string[] {
  const first = Date.parse(from);
  return Array.from({ length: (Date.parse(to) - first) / dayMs + 1 }, (_, i) => dayAt(first + i * dayMs));
}

/** `onChange` gets only periods that make sense. */
export function PeriodPicker({ period, onChange }: { period: Period; onChange: (period: Period) => void }): VNode {
  const [typed, setTyped] = useState(period);
  const latest = `${new Date().getUTCFullYear() + 1}-12-31`;
  const fits = ({ from, to }: Period): boolean => earliest <= from && from <= to && to <= latest;
  const choose = (next: Period): void => {
    setTyped(next);
    if (fits(next)) onChange(next);
  };
  const date = (end: keyof Period, label: string): VNode => (
    <label class="inline">
      {label}
      <input
        type="date"
        min={earliest}
        max={latest}
        value={typed[end]}
        onChange={(event) => choose({ ...typed, [end]: event.currentTarget.value })}
      />
    </label>
  );
  return (
    <>
      <div class="toolbar">
        <div class="tabs" role="group" aria-label="Period">
          {[7, 30, 90].map((n) => {
            const { from, to } = lastDays(n);
            return (
              <button aria-pressed={from === typed.from && to === typed.to} onClick={() => choose(lastDays(n))}>
                {n} days
              </button>
            );
          })}
        </div>
        {date("from", "From")}
        {date("to", "To")}
      </div>
      {!fits(typed) && <Problem error={`Choose a first and a last day, in order, from ${earliest} to ${latest}.`} />}
    </>
  );
}

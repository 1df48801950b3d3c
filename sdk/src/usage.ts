import { query } from "./http.js";

export type UsageGroup = "day" | "tenant" | "chat" | "user" | "agent" | "provider" | "model";

/** Selects usage, and says how to group it. Each field that is set must match. */
export interface UsageFilter {
  /** By default, all that the key can see. */
  tenant?: string;
  chat?: string;
  user?: string;
  agent?: string;
  provider?: string;
  model?: string;
  /** The first day in UTC, such as `2026-01-01`. Of a `Date`, only that day counts. */
  from?: string | Date;
  /** The last day, which is included. By default, today. */
  to?: string | Date;
  /** In place of `from`: how many days, up to `to`. By default 30. */
  days?: number;
  /** By default `day`. Rows are always by tenant too. */
  groupBy?: UsageGroup | readonly UsageGroup[];
}

const dayOf = (day: string | Date | undefined): string | undefined =>
  day instanceof Date ? day.toISOString().slice(0, 10) : day;

export function usagePath({ from, to, groupBy, ...rest }: UsageFilter, more: { cursor?: string; format?: "csv" }) {
  return `/v1/usage${query({ ...rest, from: dayOf(from), to: dayOf(to), group_by: groupBy?.toString(), ...more })}`;
}

import type { Schemas } from "berth-sdk";
import { count, dollars, duration } from "../format";

export type Rows = Schemas["DailyUsage"][];

/** A figure of some rows of usage. */
export interface Measure {
  name: string;
  of: (rows: Rows) => number;
  describe: (rows: Rows) => string;
}

const sum = (rows: Rows, of: (row: Rows[number]) => number): number => rows.reduce((total, row) => total + of(row), 0);

function summed(name: string, field: (row: Rows[number]) => number, format = count): Measure {
  return { name, of: (rows) => sum(rows, field), describe: (rows) => format(sum(rows, field)) };
}

export const turns = summed("Turns", (row) => row.turns);
export const failedTurns = summed("Failed", (row) => row.failed_turns);
export const liveTime = summed("Live time", (row) => 1000 * row.live_seconds, duration);
export const calls = summed("Model calls", (row) => row.model_calls);
export const estimatedCalls = summed("Estimated calls", (row) => row.estimated_calls);
export const tokens = summed("Tokens", (row) => row.input_tokens + row.output_tokens);
export const tokensIn = summed("Tokens in", (row) => row.input_tokens);
export const cachedTokens = summed("Cached", (row) => row.cached_input_tokens);
export const tokensOut = summed("Tokens out", (row) => row.output_tokens);
export const unpricedTokens = summed("Unpriced tokens", (row) => row.unpriced_tokens);

export const firstText: Measure = {
  name: "Mean time to first text",
  of: (rows) => sum(rows, (row) => row.first_text_ms * row.text_turns) / (sum(rows, (row) => row.text_turns) || 1),
  describe: (rows) => duration(firstText.of(rows)),
};

/** Its number is the cost of the tokens that had a price. */
export const cost: Measure = {
  name: "Cost",
  of: (rows) => sum(rows, (row) => row.priced_usd),
  describe(rows) {
    if (tokens.of(rows) === 0) return "–";
    const known = (estimatedCalls.of(rows) > 0 ? "~" : "") + dollars(cost.of(rows));
    if (unpricedTokens.of(rows) === 0) return known;
    return cost.of(rows) > 0 ? `At least ${known}` : "Unknown";
  },
};

import type { UIMessage } from "ai";
import type { PlanStep } from "../types.js";

export interface PlanHelpers {
  /** The agent's latest to-do list. */
  plan: PlanStep[];
  /** The result of the last turn, if that had an `output_schema` and has completed. */
  result: unknown;
}

const noPlan: PlanStep[] = [];

/** berth's own stream has the list as data. Through a route of the app's it is a tool's input. */
function stepsOf(part: UIMessage["parts"][number]): PlanStep[] | undefined {
  const isTool = part.type === "dynamic-tool" && part.toolName === "plan";
  const plan = part.type === "data-plan" ? part.data : isTool ? part.input : undefined;
  return (plan as { steps?: PlanStep[] } | undefined)?.steps;
}

export function planOf(messages: UIMessage[]): PlanHelpers {
  const last = messages.at(-1);
  const result = last?.role === "assistant" ? (last.metadata as { result?: unknown } | undefined)?.result : undefined;
  for (const { parts } of [...messages].reverse()) {
    const plan = parts.map(stepsOf).filter(Boolean).at(-1);
    if (plan) return { plan, result };
  }
  return { plan: noPlan, result };
}

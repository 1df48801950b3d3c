import type { Agent, PrepareOptions } from "../agent.js";
import type { Cli } from "../types.js";

/** What is unset is left out of the request, and the server decides. */
export type AgentChoice = Agent | { type?: Cli; snapshotId?: string };

/** Prepares an agent if it is dirty, and returns what it then is. */
export async function ready(
  agent: AgentChoice | undefined,
  options: PrepareOptions,
): Promise<Partial<Pick<Agent, "type" | "snapshotId" | "network">>> {
  if (agent && "dirty" in agent && agent.dirty) await agent.prepare(options);
  return defined({ type: agent?.type, snapshotId: agent?.snapshotId, network: (agent as Partial<Agent>)?.network });
}

/** Leaves out the keys that have no value. */
export const defined = <T extends object>(values: T): T =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as T;

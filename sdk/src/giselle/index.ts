export { Agent } from "../agent.js";
export type { ConnectCloudApiParams, ConnectCloudApiResult, GiselleProviderDeps, RelayResponseParams } from "./deps.js";
export { type GiselleAgentConfig, GiselleAgentModel, type GiselleProviderOptions, giselle } from "./model.js";

import { request } from "../http.js";

export interface ConnectCloudApiParams {
  endpoint: string;
  message: string;
  document?: string;
  sessionId?: string;
  sandboxId?: string;
  agentType?: string;
  snapshotId?: string;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface ConnectCloudApiResult {
  reader: ReadableStreamDefaultReader<Uint8Array>;
  response: Response;
}

export interface RelayResponseParams {
  relayUrl: string;
  sessionId: string;
  token: string;
  response: Record<string, unknown>;
}

/** The provider's ways out, each of which can be replaced. */
export interface GiselleProviderDeps {
  connectCloudApi: (params: ConnectCloudApiParams) => Promise<ConnectCloudApiResult>;
  sendRelayResponse: (params: RelayResponseParams) => Promise<void>;
  /** Never called: requests come in the run's own stream. */
  createRelaySubscription?: unknown;
}

export function defaultDeps(customFetch: typeof fetch | undefined): GiselleProviderDeps {
  return {
    async connectCloudApi({ endpoint, headers, signal, ...run }) {
      const json = {
        type: "agent.run",
        message: run.message,
        document: run.document,
        session_id: run.sessionId,
        sandbox_id: run.sandboxId,
        agent_type: run.agentType,
        snapshot_id: run.snapshotId,
      };
      const response = await request({ headers, fetch: customFetch }, "POST", endpoint, {
        json,
        signal,
        expect: "ndjson",
      });
      return { response, reader: (response.body ?? new Blob().stream()).getReader() };
    },
    async sendRelayResponse({ relayUrl, ...body }) {
      await request({ fetch: customFetch }, "POST", relayUrl, { json: { type: "relay.respond", ...body } });
    },
  };
}

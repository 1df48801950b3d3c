import { type Connection, baseOf, request } from "../http.js";
import { isBusy, retry } from "../retry.js";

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

/** The provider's network calls, each of which can be replaced. */
export interface GiselleProviderDeps {
  connectCloudApi: (params: ConnectCloudApiParams) => Promise<ConnectCloudApiResult>;
  sendRelayResponse: (params: RelayResponseParams) => Promise<void>;
  /** Never called: requests come in the run's own stream. */
  createRelaySubscription?: unknown;
}

export function defaultDeps(connection: Connection): GiselleProviderDeps {
  const { fetch: customFetch } = connection;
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
      // A request that continues a turn waits out a rate limit, since that turn waits for it.
      const response = await retry(
        () => request({ headers, fetch: customFetch }, "POST", endpoint, { json, signal, expect: "ndjson" }),
        (error) => !!headers?.["x-giselle-request-id"] && isBusy(error),
        { signal },
      );
      return { response, reader: (response.body ?? new Blob().stream()).getReader() };
    },
    async sendRelayResponse({ relayUrl, ...body }) {
      const headers = relayUrl.startsWith(`${baseOf(connection)}/`) ? connection.headers : undefined; // for a proxy
      const json = { type: "relay.respond", ...body };
      await retry(() => request({ headers, fetch: customFetch }, "POST", relayUrl, { json }), isBusy);
    },
  };
}

import { HarnessAgent } from "@ai-sdk/harness/agent";
import { berthHarness, berthSandbox } from "../../dist/harness/index.js";
import { BerthClient } from "../../dist/index.js";
import { key } from "./server.js";

/**
 * Opens a session of a new `HarnessAgent` on a server. `config` is the adapter's, `sandbox` has the provider's options,
 * and the rest are the agent's settings. Whichever session is the last is destroyed with the test.
 */
export async function openSession(t, server, { config, sandbox, sandboxSession, ...settings } = {}) {
  const connection = { baseUrl: server.url, token: key };
  const newAgent = (changes) =>
    new HarnessAgent({
      harness: berthHarness(config),
      sandbox: berthSandbox({ ...connection, ...sandbox }),
      ...settings,
      ...changes,
    });
  const agent = newAgent();
  const session = await agent.createSession({ sandboxSession });
  const { sessionId } = session;
  const client = new BerthClient(connection);
  const host = {
    agent,
    session,
    client,
    chat: client.chat(`harness-${sessionId}`),
    say: (prompt, options) => host.agent.generate({ session: host.session, prompt, ...options }),
    stream: (prompt, options) => host.agent.stream({ session: host.session, prompt, ...options }),
    goOn: (options) => host.agent.continueGenerate({ session: host.session, ...options }),

    /** Answers the approval with which a result ends. */
    decide(result, approved, reason) {
      const { approvalId } = result.content.findLast((part) => part.type === "tool-approval-request");
      return host.goOn({
        toolApprovalContinuations: [{ type: "tool-approval-response", approvalId, approved, reason }],
      });
    },

    /** Answers the tool call with which a result ends. */
    answer(result, value) {
      const { toolCallId, toolName } = result.toolCalls.at(-1);
      return host.goOn({
        toolResultContinuations: [{ type: "tool-result", toolCallId, toolName, output: { type: "json", value } }],
      });
    },

    /** Leaves the session by one of its methods, and resumes it with nothing but the state's JSON. Returns that state. */
    async move(method, { between, ...changes } = {}) {
      const state = JSON.parse(JSON.stringify(await host.session[method]()));
      await between?.();
      host.agent = newAgent(changes);
      const from = method === "suspendTurn" ? "continueFrom" : "resumeFrom";
      host.session = await host.agent.createSession({ sessionId, [from]: state });
      return state;
    },
  };
  t.after(() => host.session.destroy());
  return host;
}

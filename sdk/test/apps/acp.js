// One turn of Vercel's ACP adapter on a berth sandbox. It prints the answer, and the state for the next process.
import { createACP } from "@ai-sdk/harness-acp";
import { HarnessAgent } from "@ai-sdk/harness/agent";
import { createCredentialRequestTransformation } from "@ai-sdk/harness/utils";
import { berthSandbox } from "../../dist/harness/index.js";

const { sessionId, prompt, resumeFrom, end } = JSON.parse(process.argv[2]);
const modelUrl = process.env.MODEL_URL;
const settings = { security: { auth: { selectedType: "gemini-api-key" } }, privacy: { usageStatisticsEnabled: false } };

const harness = createACP({
  harnessId: "gemini",
  source: {
    type: "install-command", // Each sandbox has berth's install, which spares the test a download.
    command: `ln -s "$(type -P gemini)" ~/.local/bin/; mkdir ~/.gemini; echo '${JSON.stringify(settings)}' > ~/.gemini/settings.json`,
  },
  executable: "gemini",
  args: ["--acp", "--model=gemini-2.5-pro"],
  modelMapping: { type: "session-model", path: "modelId" },
  env: {
    GOOGLE_GEMINI_BASE_URL: modelUrl,
    GEMINI_CLI_TRUST_WORKSPACE: "true",
    GEMINI_CLI_NO_RELAUNCH: "true",
    METADATA_SERVER_DETECTION: "none",
  },
  credentialEnv: ["GEMINI_API_KEY"],
  credentialBrokering: ({ env, sandboxEnv }) => [
    createCredentialRequestTransformation({
      matchUrl: modelUrl,
      matchHeaders: { "x-goog-api-key": sandboxEnv.GEMINI_API_KEY },
      transformHeaders: { "x-goog-api-key": env.GEMINI_API_KEY },
    }),
  ],
});

const sandbox = berthSandbox({ ports: [4000], network: ["packages", new URL(modelUrl).hostname] });
const agent = new HarnessAgent({ harness, sandbox });
const session = await agent.createSession({ sessionId, resumeFrom });
const { text } = await agent.generate({ session, prompt });
console.log(JSON.stringify({ text, state: await session[end]() }));
process.exit(); // The bridge's output is still open.

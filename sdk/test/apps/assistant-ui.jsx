// A thread made of assistant-ui's primitives. "manual" is the sample in docs/ai-sdk.md.
import {
  ActionBarPrimitive,
  AssistantRuntimeProvider,
  AuiConfig,
  ComposerPrimitive,
  defineToolkit,
  ErrorPrimitive,
  MessagePrimitive,
  ThreadPrimitive,
  Tools,
  useAssistantInstructions,
} from "@assistant-ui/react";
import { useAISDKRuntime } from "@assistant-ui/react-ai-sdk";
import { useBerthChat } from "berth-sdk/react";
import { useBerthRuntime } from "manual";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { z } from "zod";

const { baseUrl, chatId, token, hook, instructions } = window.config;
const getToken = async () => ({ token, expires_at: "2100-01-01T00:00:00Z" });
const useRuntime = hook
  ? () => useAISDKRuntime(useBerthChat({ baseUrl, chatId, getToken }))
  : () => useBerthRuntime(window.config);

const toolkit = defineToolkit({
  add: {
    type: "frontend",
    description: "Adds two numbers.",
    parameters: z.object({ a: z.number(), b: z.number() }),
    execute: async ({ a, b }) => ({ sum: a + b, unseen: "only for the page" }),
    toModelOutput: ({ output }) => [{ type: "text", text: `It makes ${output.sum}.` }],
    render: ({ result }) => <output>{result?.sum}</output>,
  },
});

function Tool({ args, result, approval, respondToApproval }) {
  return (
    <figure>
      <code>{JSON.stringify(args)}</code>
      <samp>{result?.output ?? result?.error}</samp>
      {approval && approval.approved === undefined && (
        <>
          <button onClick={() => respondToApproval({ approved: true })}>Allow</button>
          <button onClick={() => respondToApproval({ approved: false, reason: "Not today." })}>Deny</button>
        </>
      )}
    </figure>
  );
}

const Composer = ({ label }) => (
  <ComposerPrimitive.Root>
    <ComposerPrimitive.Input aria-label={label} />
    <ComposerPrimitive.Send>Send {label}</ComposerPrimitive.Send>
    <ComposerPrimitive.Cancel>Cancel {label}</ComposerPrimitive.Cancel>
  </ComposerPrimitive.Root>
);

const components = {
  EditComposer: () => <Composer label="edit" />,
  UserMessage: () => (
    <MessagePrimitive.Root className="user">
      <MessagePrimitive.Parts />
      <ActionBarPrimitive.Edit aria-label="Edit" />
    </MessagePrimitive.Root>
  ),
  AssistantMessage: () => (
    <MessagePrimitive.Root className="assistant">
      <MessagePrimitive.Parts components={{ tools: { Fallback: Tool } }} />
      <MessagePrimitive.Error>
        <ErrorPrimitive.Message />
      </MessagePrimitive.Error>
      <ActionBarPrimitive.Reload aria-label="Reload" />
    </MessagePrimitive.Root>
  ),
};

function Thread() {
  useAssistantInstructions(instructions);
  return (
    <ThreadPrimitive.Root>
      <ThreadPrimitive.Messages components={components} />
      <Composer label="message" />
    </ThreadPrimitive.Root>
  );
}

function App() {
  return (
    <AssistantRuntimeProvider runtime={useRuntime()} config={AuiConfig({ tools: Tools({ toolkit }) })}>
      <Thread />
    </AssistantRuntimeProvider>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(
  <StrictMode>
    <App />
  </StrictMode>,
);

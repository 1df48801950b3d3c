// A form beside a chat, wired in the way that `window.config.way` names.
import { useChat } from "@ai-sdk/react";
import { useBrowserToolHandler } from "@giselles-ai/browser-tool/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithToolCalls } from "ai";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { useBerthChat } from "../../dist/react/index.js";

const { baseUrl, chatId, token, way, api } = window.config;

function useUnmodified() {
  const browser = useBrowserToolHandler();
  const chat = useChat({
    id: chatId,
    transport: new DefaultChatTransport({
      api: `${baseUrl}/v1/ai/chat`,
      headers: { authorization: `Bearer ${token}` },
    }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
    onToolCall: browser.onToolCall,
  });
  browser.connect(chat.addToolOutput);
  return chat;
}

const tools = { add: ({ a, b }) => a + b, hold: () => new Promise((resolve) => (window.release = resolve)) };
function useHook() {
  const [changes, change] = useState();
  window.change = change;
  return useBerthChat({ baseUrl, chatId, api, getToken: window.getToken, tools, onFinish, ...changes });
}
const onFinish = () => (window.responses = (window.responses ?? 0) + 1);
const useWay = way === "hook" ? useHook : useUnmodified;

function App() {
  const [name, setName] = useState("");
  const chat = (window.chat = useWay());
  const parts = chat.messages.flatMap((message) => (message.role === "assistant" ? message.parts : []));
  return (
    <>
      <label>
        Name <input value={name} onChange={(event) => setName(event.target.value)} />
      </label>
      <output>{name}</output>
      <p id="status">{chat.loading ? "loading" : (chat.error?.message ?? chat.status)}</p>
      <p id="text">{parts.map((part) => (part.type === "text" ? part.text : ""))}</p>
      {parts
        .filter((part) => part.state === "approval-requested")
        .map(({ approval: { id } }) => (
          <p key={id}>
            <button onClick={() => chat.addToolApprovalResponse({ id, approved: true })}>Allow</button>
            <button onClick={() => chat.answerApproval({ id, approved: true, remember: true })}>Always</button>
          </p>
        ))}
    </>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(
  <StrictMode>
    <App />
  </StrictMode>,
);

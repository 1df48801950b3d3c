// A plain useChat, with buttons for approvals.
import { useChat } from "@ai-sdk/react";
import { lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { createRoot } from "react-dom/client";

function App() {
  const chat = useChat({ sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses });
  const parts = chat.messages.flatMap((message) => (message.role === "assistant" ? message.parts : []));
  const answer = (part, approved) => () => chat.addToolApprovalResponse({ id: part.approval.id, approved });
  return (
    <form action={(form) => void chat.sendMessage({ text: form.get("text") })}>
      <input name="text" />
      <p id="status">{chat.error?.message ?? chat.status}</p>
      {parts.map((part, i) => (
        <p key={i} className={part.type}>
          {part.type === "tool-bash" ? `${part.input.command}: ${part.state}` : part.text}
          {part.state === "approval-requested" && (
            <>
              <input type="button" value="Allow" onClick={answer(part, true)} />
              <input type="button" value="Deny" onClick={answer(part, false)} />
            </>
          )}
        </p>
      ))}
    </form>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(<App />);

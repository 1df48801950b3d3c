import type { Chat, Schemas } from "berth-sdk";
import { KeyRound } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Composer, send } from "../chat/Composer";
import { cliName } from "../format";
import { client } from "../server";
import { Snippet } from "../ui";

export interface Prompt {
  title: string;
  text: string;
}

function MissingKeys({ server, clis }: { server: Schemas["ServerInfo"]; clis: string[] }): VNode {
  const none = clis.length === server.clis.length;
  return (
    <section class="card setup">
      <h2>
        <KeyRound size={16} /> {none ? "This server has no model key" : `${clis.map(cliName).join()} has no model key`}
      </h2>
      <p class="muted">Set {none ? "one of these" : "this"}, and start the server again:</p>
      <Snippet
        text={clis.map((cli) => `export ${server.missing_keys[cli]}=...`.padEnd(30) + `# ${cliName(cli)}`).join("\n")}
      />
      <p class="muted">Or try everything at no cost. The CLIs and sandboxes are real, and the replies are canned:</p>
      <Snippet text="berth serve --scripted" />
    </section>
  );
}

interface Props {
  server: Schemas["ServerInfo"];
  draftKey: string;
  prompts: Prompt[];
  options?: Schemas["ChatOptions"];
  onStarted: (chat: Chat) => void;
}

/** Makes a chat with its first message. */
export function NewChat({ server, draftKey, prompts, options, onStarted }: Props): VNode {
  const lacking = server.clis.filter((cli) => cli in server.missing_keys);
  const usable = ["codex", ...server.clis].find((cli) => !lacking.includes(cli)) ?? "codex";
  const [choice, setChoice] = useState(`cli ${usable}`);
  const [approvals, setApprovals] = useState(false);
  const [suggestion, setSuggestion] = useState<{ text: string }>();
  const [kind = "", name = ""] = choice.split(" ");
  const missing = lacking.length === server.clis.length ? lacking : lacking.filter((cli) => choice === `cli ${cli}`);

  const start = async (message: string, files: File[]): Promise<void> => {
    const title = prompts.find(({ text }) => text === message)?.title ?? (message.trim() || files[0]?.name || "");
    const metadata = { ...options?.metadata, title: title.replace(/\s+/g, " ").slice(0, 80).toWellFormed() };
    const chat = await client.newChat({
      ...options,
      [kind]: name,
      approvals: approvals ? "always" : undefined,
      metadata,
    });
    try {
      await send(chat, message, files);
    } catch (error) {
      await chat.delete().catch(() => undefined); // The message is still in the box.
      throw error;
    }
    onStarted(chat);
  };

  return (
    <>
      {missing.length > 0 && <MissingKeys server={server} clis={missing} />}
      <Composer draftKey={draftKey} suggestion={suggestion} onSend={start}>
        <select aria-label="Agent" value={choice} onChange={(event) => setChoice(event.currentTarget.value)}>
          <optgroup label="CLIs">
            {server.clis.map((cli) => (
              <option value={`cli ${cli}`}>{cliName(cli)}</option>
            ))}
          </optgroup>
          {server.agents.length > 0 && (
            <optgroup label="Your agents">
              {server.agents.map((agent) => (
                <option value={`agent ${agent}`}>{agent}</option>
              ))}
            </optgroup>
          )}
        </select>
        <label class="check" title="Each command and edit waits for your approval">
          <input type="checkbox" checked={approvals} onChange={() => setApprovals(!approvals)} />
          Ask first
        </label>
      </Composer>
      <div class="prompts" role="group" aria-label="Prompts to try">
        {prompts.map(({ title, text }) => (
          <button onClick={() => setSuggestion({ text })}>
            {title}
            <small class="clip">{text}</small>
          </button>
        ))}
      </div>
    </>
  );
}

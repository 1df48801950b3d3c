import { useBerthChat, useConnection, useHistory, useServices, useWorkspace } from "berth-sdk/react";
import { useCallback, useEffect, useState } from "react";
import { useAction } from "./action";
import { type Listing, forkProject, newProject, newToken } from "./backend";
import { Code } from "./code";
import { Conversation } from "./conversation";
import { download } from "./download";
import { Icon, IconButton } from "./icon";
import type { ChatMessage } from "./message";
import { Preview } from "./preview";
import { ServiceLog } from "./service-log";
import { Alert, Waiting } from "./status";

interface Props {
  listing: Listing;
  project: Listing["projects"][number];
  onOpen: (id: string) => Promise<void>;
}

export function Builder({ listing: { baseUrl, scripted, projects }, project, onOpen }: Props) {
  const chatId = project.id;
  const getToken = useCallback(() => newToken(chatId), [chatId]);
  const chat = useBerthChat<ChatMessage>({ baseUrl, chatId, getToken });
  const workspace = useWorkspace({ baseUrl, chatId, getToken });
  const connection = useConnection(workspace);
  const history = useHistory(workspace);
  const { services, restart } = useServices(workspace);
  const { run, pending, error, dismiss } = useAction();
  const [view, setView] = useState<"App" | "Code">("App");

  const { refresh } = chat;
  // If it fails, berth is away, and its return changes the version again.
  useEffect(() => void refresh().catch(() => undefined), [refresh, history.version]);

  const working = chat.status === "submitted" || chat.status === "streaming";
  const locked = working || pending || chat.loading;
  const begun = history.turns.some((turn) => !turn.undone);
  const server = begun ? services?.find((service) => service.port) : undefined;
  const send = (text: string) => void chat.sendMessage({ text });
  const open = (made: () => Promise<{ id: string }>) => run(async () => onOpen((await made()).id));

  return (
    <div className="builder">
      <header className="masthead">
        <span className="logo">
          <Icon name="spark" />
        </span>
        <select aria-label="Project" value={chatId} onChange={({ target }) => run(() => onOpen(target.value))}>
          {projects.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
        <IconButton icon="plus" label="New app" disabled={pending} onClick={() => open(newProject)} />
        {scripted && <span className="badge">Scripted model</span>}
        <span className="spacer" />
        {connection.status === "offline" && <Waiting>Reconnecting</Waiting>}
        <IconButton icon="undo" label="Undo" disabled={locked || !history.canUndo} onClick={() => run(history.undo)} />
        <IconButton icon="redo" label="Redo" disabled={locked || !history.canRedo} onClick={() => run(history.redo)} />
        <button disabled={locked || !begun} onClick={() => open(() => forkProject(chatId))}>
          <Icon name="fork" />
          Fork
        </button>
        <button disabled={pending || !begun} onClick={() => run(() => download(workspace.chat, project.name))}>
          <Icon name="download" />
          Download
        </button>
      </header>
      {connection.error && <Alert message={connection.error.message} />}
      {error && <Alert message={error.message} action="Dismiss" onAction={dismiss} />}
      <main>
        <Conversation chat={chat} history={history} working={working} locked={locked} run={run} onSend={send} />
        <section className="stage" aria-label="Workspace">
          <nav className="tabs">
            {(["App", "Code"] as const).map((name) => (
              <button key={name} aria-pressed={view === name} onClick={() => setView(name)}>
                {name}
              </button>
            ))}
          </nav>
          <Preview
            workspace={workspace}
            port={server?.port}
            hidden={view !== "App"}
            working={working}
            onFix={locked ? undefined : send}
          />
          {view === "Code" && <Code workspace={workspace} />}
          {server && (
            <ServiceLog workspace={workspace} service={server} onRestart={() => run(() => restart(server.name))} />
          )}
        </section>
      </main>
    </div>
  );
}

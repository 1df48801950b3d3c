import { BerthError, type Chat, type Schemas } from "berth-sdk";
import { SearchX, ShieldCheck, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { titleOf } from "../ChatList";
import { ChatCli, CliTitle } from "../clis";
import { useLoad, useTitle } from "../hooks";
import { go, href } from "../route";
import { chatsChanged, client } from "../server";
import { Dialog, Empty, IconButton, Loaded } from "../ui";
import { Changes } from "./Changes";
import { Code } from "./Code";
import { Conversation } from "./Conversation";
import { Dropped } from "./Dropped";
import { useLog } from "./log";
import { Ports } from "./Ports";
import { Remembered } from "./Remembered";

const tabs = { "": "Chat", changes: "Changes", terminal: "Terminal", preview: "Preview", code: "Code" };

interface Place {
  tab: string | undefined;
  turn: string | undefined;
}

function LazyTerminal(props: { chat: Chat; visible: boolean }): VNode {
  const module = useLoad(() => import("./Terminal"));
  return <Loaded from={module}>{({ Terminal }) => <Terminal {...props} />}</Loaded>;
}

function OpenChat({ chat, info, tab = "", turn }: Place & { chat: Chat; info: Schemas["Chat"] }): VNode {
  const log = useLog(chat);
  const [deleting, setDeleting] = useState(false);
  const [listingAnswers, setListingAnswers] = useState(false);
  const seen = useMemo(() => new Set<string>(), []).add(tab); // A shell goes on behind the other tabs.
  const title = titleOf(info, log.turns[0]?.started.message.slice(0, 200));
  useTitle(title);
  const dropped = log.dropped.get(log.turns.length)?.at(-1); // The shell may be what wrote them.
  const remove = async (): Promise<void> => {
    await chat.delete();
    chatsChanged();
    go();
  };
  return (
    <div class="chat">
      <header>
        <h1 class="clip">{title}</h1>
        <span class="badge">
          <CliTitle name={info.cli} />
        </span>
        {info.agent_version && <span class="badge">{`${info.agent}, version ${info.agent_version}`}</span>}
        <nav class="tabs" aria-label="Views of this chat">
          {Object.entries(tabs).map(([name, label]) => (
            <a href={href("chats", chat.id, name)} aria-current={name === tab ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        {log.remembers && (
          <IconButton icon={ShieldCheck} label="Remembered answers" onClick={() => setListingAnswers(true)} />
        )}
        <IconButton icon={Trash2} label="Delete this chat" onClick={() => setDeleting(true)} />
      </header>
      {(tab === "" || !Object.hasOwn(tabs, tab)) && <Conversation chat={chat} log={log} stored={info.last_seq} />}
      {tab === "terminal" && dropped && <Dropped event={dropped} />}
      {tab === "changes" && <Changes chat={chat} log={log} stored={info.last_seq} wanted={Number(turn)} />}
      {tab === "preview" && <Ports chat={chat} />}
      {tab === "code" && <Code info={info} message={log.turns[0]?.started.message} />}
      <div class="pane" hidden={tab !== "terminal"}>
        {seen.has("terminal") && <LazyTerminal chat={chat} visible={tab === "terminal"} />}
      </div>
      {listingAnswers && <Remembered chat={chat} onClose={() => setListingAnswers(false)} />}
      {deleting && (
        <Dialog title="Delete this chat?" verb="Delete" danger onSubmit={remove} onClose={() => setDeleting(false)}>
          <p>Its conversation and its files go with it. This cannot be undone.</p>
        </Dialog>
      )}
    </div>
  );
}

export function ChatPage({ id, ...place }: Place & { id: string }): VNode {
  const chat = useMemo(() => client.chat(id), [id]);
  const info = useLoad(() => chat.get(), [chat]);
  if (info.error instanceof BerthError && info.error.code === "chat_not_found") {
    return (
      <Empty icon={SearchX} title="There is no such chat">
        It may have been deleted. <a href={href()}>Start a new one.</a>
      </Empty>
    );
  }
  return (
    <Loaded from={info}>
      {(info) => (
        <ChatCli.Provider value={info.cli}>
          <OpenChat chat={chat} info={info} {...place} />
        </ChatCli.Provider>
      )}
    </Loaded>
  );
}

import type { Schemas } from "berth-sdk";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { CliTitle } from "./clis";
import { ago } from "./format";
import { useLoad, usePoll } from "./hooks";
import { href } from "./route";
import { chatsVersion, client } from "./server";
import { useStore } from "./store";
import { Loaded, Spinner } from "./ui";

const pageSize = 40;

export const titleOf = (chat: Schemas["Chat"], fallback = ""): string =>
  chat.metadata.title?.trim() || fallback.trim() || chat.id;

async function newest(n: number): Promise<Schemas["Chat"][]> {
  const list = [];
  for await (const chat of client.chats()) if (list.push(chat) === n) break;
  return list;
}

export function ChatList({ current }: { current: string | undefined }): VNode {
  const [shown, setShown] = useState(pageSize);
  const chats = useLoad(() => newest(shown + 1), [shown, useStore(chatsVersion)]);
  usePoll(chats.reload, 10_000);
  return (
    <nav class="chats" aria-label="Chats">
      <h2>Chats</h2>
      <Loaded from={chats}>
        {(list) => (
          <>
            {list.length === 0 && <p class="muted">None yet. Those that your app makes show here too.</p>}
            {list.slice(0, shown).map((chat) => (
              <a
                key={chat.id}
                href={href(chat.metadata.console === "playground" ? "playground" : "chats", chat.id)}
                aria-current={chat.id === current ? "page" : undefined}
              >
                <span class="clip">{titleOf(chat)}</span>
                <small>
                  {chat.running && !chat.paused && <Spinner />}
                  <CliTitle name={chat.cli} /> ·{" "}
                  {chat.paused ? "waits for you" : chat.running ? "working" : ago(chat.updated_at)}
                </small>
              </a>
            ))}
            {list.length > shown && <button onClick={() => setShown(shown + pageSize)}>Show more</button>}
          </>
        )}
      </Loaded>
    </nav>
  );
}

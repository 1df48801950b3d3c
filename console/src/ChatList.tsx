import type { Schemas } from "berth-sdk";
import type { VNode } from "preact";
import { CliTitle } from "./clis";
import { ago } from "./format";
import { useList, usePoll } from "./hooks";
import { href } from "./route";
import { chatsVersion, client } from "./server";
import { useStore } from "./store";
import { Loaded, ShowMore, Spinner } from "./ui";

export const titleOf = (chat: Schemas["Chat"], fallback = ""): string =>
  chat.metadata.title?.trim() || fallback.trim() || chat.id;

export function ChatList({ current }: { current: string | undefined }): VNode {
  const chats = useList(() => client.chats(), [useStore(chatsVersion)]);
  usePoll(chats.reload, 10_000);
  return (
    <nav class="chats" aria-label="Chats">
      <h2>Chats</h2>
      <Loaded from={chats}>
        {(list) => (
          <>
            {list.length === 0 && <p class="muted">None yet. Those that your app makes show here too.</p>}
            {list.map((chat) => (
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
            <ShowMore of={chats} />
          </>
        )}
      </Loaded>
    </nav>
  );
}

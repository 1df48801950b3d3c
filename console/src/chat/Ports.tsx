import type { Chat } from "berth-sdk";
import { ExternalLink, Globe } from "lucide-preact";
import type { VNode } from "preact";
import { useLoad, usePoll } from "../hooks";
import { href } from "../route";
import { Empty, Loaded } from "../ui";

function Port({ chat, port }: { chat: Chat; port: number }): VNode {
  const preview = useLoad(() => chat.newPreview({ port }));
  usePoll(preview.reload, 5 * 60_000); // before the link grows old
  return (
    <li class="card">
      <Globe size={18} />
      <strong>Port {port}</strong>
      <Loaded from={preview}>
        {({ url }) => (
          <a class="button primary last" href={url} target="_blank" rel="noreferrer" aria-label={`Open port ${port}`}>
            Open <ExternalLink size={14} />
          </a>
        )}
      </Loaded>
    </li>
  );
}

export function Ports({ chat }: { chat: Chat }): VNode {
  const ports = useLoad(() => chat.ports());
  usePoll(ports.reload, 1500);
  return (
    <div class="page" tabIndex={0}>
      <Loaded from={ports}>
        {(ports) =>
          ports.length === 0 ? (
            <Empty icon={Globe} title="Nothing is listening">
              Ask the agent to start a dev server, or start one in the{" "}
              <a href={href("chats", chat.id, "terminal")}>terminal</a>. Its port then shows here.
            </Empty>
          ) : (
            <>
              <p class="muted">
                Each opens on an origin of its own, with hot reload. Anyone who has the link can open it until it
                expires.
              </p>
              <ul class="stack">
                {ports.slice(0, 20).map((port) => (
                  <Port key={port} chat={chat} port={port} />
                ))}
              </ul>
            </>
          )
        }
      </Loaded>
    </div>
  );
}

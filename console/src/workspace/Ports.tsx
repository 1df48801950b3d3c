import type { Workspace } from "berth-sdk";
import { ExternalLink, Globe } from "lucide-preact";
import type { VNode } from "preact";
import { useLoad, usePoll } from "../hooks";
import { Empty, Loaded } from "../ui";
import { Services } from "./Services";

function Port({ workspace, port }: { workspace: Workspace; port: number }): VNode {
  const preview = useLoad(() => workspace.newPreview({ port }));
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

/** What listens in a sandbox, and its services. `hint` says how to start a server. */
export function Ports({ workspace, hint }: { workspace: Workspace; hint: VNode }): VNode {
  const ports = useLoad(() => workspace.ports());
  usePoll(ports.reload, 1500);
  return (
    <div class="page" tabIndex={0}>
      <Loaded from={ports}>
        {(ports) =>
          ports.length === 0 ? (
            <Empty icon={Globe} title="Nothing is listening">
              {hint} Its port then shows here.
            </Empty>
          ) : (
            <>
              <p class="muted">
                Each opens on an origin of its own, with hot reload. Anyone who has the link can open it until it
                expires.
              </p>
              <ul class="stack">
                {ports.slice(0, 20).map((port) => (
                  <Port key={port} workspace={workspace} port={port} />
                ))}
              </ul>
            </>
          )
        }
      </Loaded>
      <Services workspace={workspace} />
    </div>
  );
}

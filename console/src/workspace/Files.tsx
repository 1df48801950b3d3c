import type { Schemas, Workspace } from "berth-sdk";
import { Download, File, Folder, FolderOpen } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { baseName, bytes, plural } from "../format";
import { useAction, useLoad } from "../hooks";
import { Empty, Loaded, Problem, Table, download } from "../ui";

const maxShown = 300_000;
const entriesAtOnce = 500;

interface Props {
  workspace: Workspace;
  turn: number | "now";
}

async function contentOf(response: Response, name: string): Promise<VNode> {
  const blob = await response.blob();
  if (/^image\/(png|jpeg|gif|webp|avif)/.test(blob.type)) {
    const reader = new FileReader();
    reader.readAsDataURL(blob);
    await new Promise((resolve) => (reader.onloadend = resolve));
    return <img src={reader.result as string} alt={name} />;
  }
  const content = new Uint8Array(await blob.arrayBuffer());
  if (content.includes(0)) return <p class="muted">This file is not text.</p>;
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(content);
  const exact = new TextEncoder().encode(text).every((byte, at) => byte === content[at]);
  return (
    <>
      {!exact && <p class="muted">This file is not UTF-8, so some of it is shown as �. The download is exact.</p>}
      <pre tabIndex={0}>{text}</pre>
    </>
  );
}

function FileView({ workspace, turn, file }: Props & { file: Schemas["FileInfo"] }): VNode {
  const name = baseName(file.path);
  const read = (): Promise<Response> => workspace.readFile(file.path, { turn });
  const content = useLoad(async () =>
    file.size > maxShown ? <p class="muted">This file is too large to show.</p> : contentOf(await read(), name),
  );
  const saving = useAction();
  return (
    <div class="file">
      <header>
        <span class="muted">{bytes(file.size)}</span>
        <button class="link" onClick={() => saving.run(async () => download(name, await (await read()).blob()))}>
          <Download size={14} /> Download
        </button>
      </header>
      <Problem error={saving.error} />
      <Loaded from={content}>{(node) => node}</Loaded>
    </div>
  );
}

function Listing({
  workspace,
  turn,
  path,
  onOpen,
}: Props & { path?: string; onOpen: (file: Schemas["FileInfo"]) => void }): VNode {
  const [shown, setShown] = useState(entriesAtOnce);
  const rank = (file: Schemas["FileInfo"]): number => Number(file.type !== "directory");
  const files = useLoad(async () => (await workspace.listFiles({ turn, path })).sort((a, b) => rank(a) - rank(b)));
  return (
    <Loaded from={files}>
      {(files) =>
        files.length === 0 ? (
          <Empty icon={FolderOpen} title="This folder is empty">
            {turn !== "now" && `It had no files when turn ${turn} ended.`}
          </Empty>
        ) : (
          <>
            <Table label="Files" columns={["Name", "Size"]}>
              {files.slice(0, shown).map((file) => (
                <tr>
                  <td>
                    <button class="link" disabled={file.type === "other"} onClick={() => onOpen(file)}>
                      {file.type === "directory" ? <Folder size={15} /> : <File size={15} />}
                      <bdi>{baseName(file.path)}</bdi>
                    </button>
                  </td>
                  <td class="muted">{file.type === "file" ? bytes(file.size) : file.type}</td>
                </tr>
              ))}
            </Table>
            {files.length > shown && (
              <button onClick={() => setShown(2 * shown)}>Show more of {plural(files.length - shown, "file")}</button>
            )}
          </>
        )
      }
    </Loaded>
  );
}

/** The workspace as it is now, or as a turn left it. Reading it wakes no sandbox. */
export function Files(props: Props): VNode {
  const [trail, setTrail] = useState<Schemas["FileInfo"][]>([]);
  const open = trail.at(-1);
  return (
    <div class="stack">
      <nav class="trail" aria-label="Path">
        {["workspace", ...trail.map((file) => baseName(file.path))].map((name, depth) => (
          <button class="link" aria-current={depth === trail.length} onClick={() => setTrail(trail.slice(0, depth))}>
            <bdi>{name}</bdi>
          </button>
        ))}
      </nav>
      {open && open.type !== "directory" ? (
        <FileView key={open.path} {...props} file={open} />
      ) : (
        <Listing key={open?.path} {...props} path={open?.path} onOpen={(file) => setTrail([...trail, file])} />
      )}
    </div>
  );
}

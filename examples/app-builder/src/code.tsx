import { type Workspace, useFiles } from "berth-sdk/react";
import { useState } from "react";
import { Editor } from "./editor";
import { Icon } from "./icon";
import { Alert } from "./status";

export function Code({ workspace }: { workspace: Workspace }) {
  const [chosen, choose] = useState<string>();
  return (
    <div className="view code">
      <nav className="tree" aria-label="Files">
        <Entries workspace={workspace} dir="" chosen={chosen} onChoose={choose} />
      </nav>
      {chosen ? (
        <Editor key={chosen} workspace={workspace} path={chosen} />
      ) : (
        <p className="centre muted">Choose a file to read or change it.</p>
      )}
    </div>
  );
}

interface TreeProps {
  workspace: Workspace;
  dir: string;
  chosen: string | undefined;
  onChoose: (path: string) => void;
}

const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);

function Entries(props: TreeProps) {
  const { files = [], error } = useFiles(props.workspace, props.dir);
  if (error) return <Alert message={error.message} />;
  const { directory: folders = [], file: plain = [] } = Object.groupBy(files, (file) => file.type);
  return (
    <ul>
      {folders.map(({ path }) => (
        <Folder key={path} {...props} dir={path} />
      ))}
      {plain.map(({ path }) => (
        <li key={path}>
          <button aria-current={path === props.chosen} onClick={() => props.onChoose(path)}>
            <Icon name="file" />
            {nameOf(path)}
          </button>
        </li>
      ))}
    </ul>
  );
}

function Folder(props: TreeProps) {
  const [open, setOpen] = useState(props.dir === "src");
  return (
    <li>
      <button aria-expanded={open} onClick={() => setOpen(!open)}>
        <Icon name="chevron" />
        {nameOf(props.dir)}
      </button>
      {open && <Entries {...props} />}
    </li>
  );
}

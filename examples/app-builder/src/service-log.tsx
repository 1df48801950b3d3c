import type { Schemas } from "berth-sdk";
import { type Workspace, useServiceLog } from "berth-sdk/react";
import { useState } from "react";
import { Icon, IconButton } from "./icon";
import { useScrollToEnd } from "./scroll";

const stateNames = { stopped: "Asleep", starting: "Starting", ready: "Running", failed: "Failed" };

// eslint-disable-next-line no-control-regex -- a terminal's codes begin with one
const terminalCodes = /\x1b\[[\d;?]*[A-Za-z]/g;

interface Props {
  workspace: Workspace;
  service: Schemas["ServiceInfo"];
  onRestart: () => void;
}

export function ServiceLog({ workspace, service, onRestart }: Props) {
  const [open, setOpen] = useState(false);
  const { text, error } = useServiceLog(workspace, open ? service.name : undefined);
  const scrolling = useScrollToEnd<HTMLPreElement>();
  return (
    <footer className="service">
      <header>
        <button aria-expanded={open} onClick={() => setOpen(!open)}>
          <Icon name="chevron" />
          Log
        </button>
        <code className="muted">{service.error ?? [service.cmd, ...(service.args ?? [])].join(" ")}</code>
        <span className="spacer" />
        <span className={`state ${service.state}`}>{stateNames[service.state]}</span>
        <IconButton icon="reload" label="Restart the server" onClick={onRestart} />
      </header>
      {open && (
        <pre aria-label="The server's log" tabIndex={0} {...scrolling}>
          {error?.message ?? text.replace(terminalCodes, "")}
        </pre>
      )}
    </footer>
  );
}

import type { Workspace } from "berth-sdk";
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { useLoad } from "../hooks";
import { Loaded } from "../ui";

interface Props {
  workspace: Workspace;
  visible: boolean;
}

function LazyTerminal(props: Props): VNode {
  const module = useLoad(() => import("./Terminal"));
  return <Loaded from={module}>{({ Terminal }) => <Terminal {...props} />}</Loaded>;
}

/** A shell that starts when it is first shown, and goes on while it is hidden. */
export function TerminalPane(props: Props): VNode {
  const seen = useRef(false);
  seen.current ||= props.visible;
  return (
    <div class="pane" hidden={!props.visible}>
      {seen.current && <LazyTerminal {...props} />}
    </div>
  );
}

import { type Problem, type Workspace, usePreview } from "berth-sdk/react";
import { Icon, IconButton } from "./icon";
import { Alert, Waiting } from "./status";

interface Props {
  workspace: Workspace;
  port: number | undefined;
  /** The frame stays loaded meanwhile. */
  hidden: boolean;
  working: boolean;
  /** Undefined while no message can be sent. */
  onFix: ((request: string) => void) | undefined;
}

export function Preview({ workspace, port, hidden, working, onFix }: Props) {
  const { attach, url, path, problems, error, reload, dismissProblems } = usePreview(workspace, { port });
  return (
    <>
      <form
        className="address"
        hidden={hidden || !url}
        action={(form) => reload((form.get("path") as string).replace(/^\/*/, "/"))}
      >
        <IconButton icon="reload" label="Reload the app" onClick={() => reload()} />
        <input key={path} name="path" aria-label="Path" defaultValue={path} spellCheck={false} />
        <a href={url} target="_blank" rel="noreferrer" aria-label="Open in a tab" title="Open in a tab">
          <Icon name="external" />
        </a>
      </form>
      <div className="view preview" hidden={hidden}>
        {/* Without allow-top-navigation, the agent's code cannot take the visitor away from this page. */}
        <iframe
          ref={attach}
          title="Your app"
          hidden={!url}
          sandbox="allow-scripts allow-same-origin allow-forms allow-modals allow-popups allow-downloads"
        />
        {!url && (
          <div className="centre blank">
            <Icon name="window" />
            {working ? <Waiting>Building your app</Waiting> : <p className="muted">Your app will appear here.</p>}
            {error && <Alert message={error.message} action="Try again" onAction={() => reload()} />}
          </div>
        )}
        {problems[0] && (
          <div className="problems" role="alert">
            <Icon name="alert" />
            <p>
              <strong>{problems.length > 1 ? `${problems.length} errors in the app` : "An error in the app"}</strong>
              <code>{problems[0].message}</code>
            </p>
            <button className="primary" disabled={!onFix} onClick={() => onFix?.(fixRequest(path, problems))}>
              Fix this
            </button>
            <IconButton icon="close" label="Dismiss" onClick={dismissProblems} />
          </div>
        )}
      </div>
    </>
  );
}

function fixRequest(path: string, problems: Problem[]): string {
  const lines = problems.map(({ message, stack }) => [message, ...(stack?.split("\n").slice(1, 3) ?? [])].join("\n"));
  return `Fix this, which went wrong at ${path}:\n\n${lines.join("\n\n")}`;
}

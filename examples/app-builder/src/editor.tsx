import { type Workspace, useFile } from "berth-sdk/react";
import { useState } from "react";
import { useAction } from "./action";
import { Alert } from "./status";

/** A draft keeps the ETag of the version that it began from, so that saving it never overwrites the agent's work. */
export function Editor({ workspace, path }: { workspace: Workspace; path: string }) {
  const { file, error, save } = useFile(workspace, path);
  const [draft, setDraft] = useState<typeof file>();
  const saving = useAction();
  const shown = draft ?? file;

  function discard() {
    setDraft(undefined);
    saving.dismiss();
  }

  return (
    <div className="editor">
      <header>
        <code>{path}</code>
        <span className="spacer" />
        {draft && (
          <>
            <button onClick={discard}>Discard</button>
            <button
              className="primary"
              disabled={saving.pending}
              onClick={() => saving.run(() => save(draft.text, draft.etag).then(discard))}
            >
              Save
            </button>
          </>
        )}
      </header>
      {error && <Alert message={error.message} />}
      {saving.error && <Alert message={saving.error.message} />}
      {shown && (
        <textarea
          aria-label={path}
          spellCheck={false}
          wrap="off"
          readOnly={saving.pending}
          value={shown.text}
          onChange={({ target }) => setDraft({ text: target.value, etag: shown.etag })}
        />
      )}
    </div>
  );
}

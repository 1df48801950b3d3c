import { ArrowUp, Paperclip, Square, X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useCallback, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { bytes } from "../format";
import { useAction } from "../hooks";
import { IconButton, Problem, Spinner } from "../ui";
import type { Attempt, Draft } from "./draft";
import { SchemaBox, TurnSwitches } from "./Plan";

/** Takes files that are dropped anywhere on the page, and says whether some are held over it. */
function useDrop(take: (files: File[]) => void): boolean {
  const [over, setOver] = useState(false);
  useEffect(() => {
    const life = new AbortController();
    const handle = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover" || (event.type === "dragleave" && event.relatedTarget !== null));
      if (event.type === "drop") take([...event.dataTransfer.files]);
    };
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, handle, { signal: life.signal });
    return () => life.abort();
  }, [take]);
  return over;
}

interface Props {
  draft: Draft;
  /** Goes into the message whenever it changes, in place of the last one or after what has been typed. */
  suggestion?: { text: string };
  onSend: (attempt: Attempt) => Promise<void>;
  /** Set while a turn runs. */
  onStop?: () => Promise<void>;
  children?: ComponentChildren;
}

export function Composer({ draft, suggestion, onSend, onStop, children }: Props): VNode {
  const { text, files } = draft.value;
  const stopping = useAction();
  const input = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const suggested = useRef("");
  const attach = useCallback((more: File[]) => draft.attach(more), [draft]);
  const over = useDrop(attach);

  useLayoutEffect(() => {
    if (suggestion) {
      const typed = text.endsWith(suggested.current) ? text.slice(0, text.length - suggested.current.length) : text;
      draft.change({ text: `${typed}${/[^\n]$/.test(typed) ? "\n" : ""}${suggestion.text}` });
      suggested.current = suggestion.text;
    }
    if (suggestion || matchMedia("(pointer: fine)").matches) input.current?.focus();
  }, [suggestion]);
  useLayoutEffect(() => {
    input.current!.style.height = "0";
    input.current!.style.height = `${input.current!.scrollHeight}px`;
  }, [text]);

  const blank = text.trim() === "" && files.length === 0;
  const submit = (event: Event): void => {
    event.preventDefault();
    if (blank) return;
    input.current?.focus();
    void draft.send(onSend);
  };

  return (
    <form class="composer" data-over={over} onSubmit={submit}>
      <Problem error={draft.error ?? stopping.error} />
      {draft.atRisk && (
        <p class="note warn" role="status">
          The browser cannot store this message, so a reload would lose it.
        </p>
      )}
      {files.length > 0 && (
        <div class="chips">
          {files.map((file) => (
            <span key={file.id} class="chip">
              <bdi class="clip">{file.name}</bdi>
              <small>{bytes(file.size)}</small>
              <IconButton icon={X} label={`Remove ${file.name}`} onClick={() => draft.detach(file)} />
            </span>
          ))}
        </div>
      )}
      <textarea
        ref={input}
        aria-label="Message"
        placeholder={over ? "Drop to attach" : "Write a message, or drop files here"}
        value={text}
        onInput={(event) => draft.change({ text: event.currentTarget.value })}
        onPaste={(event) => attach([...(event.clipboardData?.files ?? [])])}
        onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)}
      />
      <SchemaBox draft={draft} />
      <footer>
        <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => {
            attach([...(currentTarget.files ?? [])]);
            currentTarget.value = "";
          }}
        />
        {children}
        <TurnSwitches draft={draft} />
        {/* Each has its own place, so that a click that is meant for one never lands on the other. */}
        {onStop && (
          <button type="button" class="last" onClick={() => stopping.run(onStop)}>
            {stopping.busy ? <Spinner /> : <Square size={13} />} Stop
          </button>
        )}
        <button class={onStop ? "primary" : "primary last"} disabled={blank}>
          {draft.sending ? <Spinner /> : <ArrowUp size={15} />} Send
        </button>
      </footer>
    </form>
  );
}

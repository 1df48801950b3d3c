import type { Chat } from "berth-sdk";
import { ArrowUp, Paperclip, Square, X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { bytes } from "../format";
import { useAction } from "../hooks";
import { IconButton, Problem, Spinner } from "../ui";

/** Starts a turn. Its events come by the chat's log. */
export async function send(chat: Chat, message: string, files: File[]): Promise<void> {
  const paths = [];
  for (const file of files) paths.push({ path: (await chat.upload(file.name, file)).path });
  const events = chat.send({ message, files: paths });
  await events.next();
  await events.return();
}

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
  }, []);
  return over;
}

interface Props {
  /** Under this name an unsent message outlasts a reload. */
  draftKey: string;
  /** Replaces the message whenever it changes. */
  suggestion?: { text: string };
  onSend: (message: string, files: File[]) => Promise<void>;
  /** Set while a turn runs. */
  onStop?: () => Promise<void>;
  children?: ComponentChildren;
}

export function Composer({ draftKey, suggestion, onSend, onStop, children }: Props): VNode {
  const storageKey = `berth draft ${draftKey}`;
  const [text, setText] = useState(() => sessionStorage.getItem(storageKey) ?? "");
  const [files, setFiles] = useState<File[]>([]);
  const [sending, stopping] = [useAction(), useAction()];
  const input = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const attach = (more: File[]): void =>
    setFiles((files) => [...files.filter((file) => !more.some((other) => other.name === file.name)), ...more]);
  const over = useDrop(attach);

  useLayoutEffect(() => {
    if (suggestion) setText(suggestion.text);
    if (suggestion || matchMedia("(pointer: fine)").matches) input.current?.focus();
  }, [suggestion]);
  useLayoutEffect(() => {
    sessionStorage.setItem(storageKey, text.slice(0, 100_000));
    input.current!.style.height = "0";
    input.current!.style.height = `${input.current!.scrollHeight}px`;
  }, [text]);

  const blank = text.trim() === "" && files.length === 0;
  const submit = (event: Event): void => {
    event.preventDefault();
    if (blank || onStop) return;
    input.current?.focus();
    sending.run(async () => {
      await onSend(text, files);
      sessionStorage.removeItem(storageKey);
      setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
      setFiles((now) => now.filter((file) => !files.includes(file)));
    });
  };

  return (
    <form class="composer" data-over={over} onSubmit={submit}>
      <Problem error={sending.error ?? stopping.error} />
      {files.length > 0 && (
        <div class="chips">
          {files.map((file) => (
            <span class="chip">
              <bdi class="clip">{file.name}</bdi>
              <small>{bytes(file.size)}</small>
              <IconButton
                icon={X}
                label={`Remove ${file.name}`}
                onClick={() => setFiles(files.filter((other) => other !== file))}
              />
            </span>
          ))}
        </div>
      )}
      <textarea
        ref={input}
        aria-label="Message"
        placeholder={over ? "Drop to attach" : "Write a message, or drop files here"}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onPaste={(event) => attach([...(event.clipboardData?.files ?? [])])}
        onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)}
      />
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
        {onStop ? (
          <button key="stop" type="button" class="last" onClick={() => stopping.run(onStop)}>
            {stopping.busy ? <Spinner /> : <Square size={13} />} Stop
          </button>
        ) : (
          <button key="send" class="primary last" disabled={blank}>
            {sending.busy ? <Spinner /> : <ArrowUp size={15} />} Send
          </button>
        )}
      </footer>
    </form>
  );
}

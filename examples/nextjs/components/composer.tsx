import type { FileUIPart } from "ai";
import { type MouseEvent, type SyntheticEvent, useRef, useState } from "react";
import { toPart } from "@/lib/receipt";
import { Icon } from "./icon";
import { Alert } from "./status";

interface Props {
  disabled: boolean;
  busy: boolean;
  onSend: (text: string, file?: FileUIPart) => void;
  onStop: () => void;
}

/** Send and Stop take each other's place, so the second click of a double click would land on the other. */
function dropSecondClick(event: MouseEvent) {
  if (event.detail < 2) return;
  event.preventDefault();
  event.stopPropagation();
}

export function Composer({ disabled, busy, onSend, onStop }: Props) {
  const [text, setText] = useState("");
  const [file, setFile] = useState<FileUIPart>();
  const [refusal, setRefusal] = useState<Error>();
  const picker = useRef<HTMLInputElement>(null);
  const ready = !disabled && !busy && (text.trim() !== "" || file !== undefined);

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    if (!ready) return;
    onSend(text.trim(), file);
    setText("");
    setFile(undefined);
    setRefusal(undefined);
  }

  function attach(input: HTMLInputElement) {
    setRefusal(undefined);
    if (input.files?.[0]) toPart(input.files[0]).then(setFile, setRefusal);
    input.value = ""; // The same file can then be chosen again.
  }

  return (
    <form className="composer" onSubmit={submit}>
      {refusal && <Alert message={refusal.message} />}
      {file && (
        <p className="chip">
          <Icon name="file" />
          <span>{file.filename}</span>
          <button type="button" className="quiet" aria-label="Remove the receipt" onClick={() => setFile(undefined)}>
            <Icon name="close" />
          </button>
        </p>
      )}
      <div className="box" onClickCapture={dropSecondClick}>
        <input
          ref={picker}
          type="file"
          accept="text/*,.txt,.md,.eml"
          hidden
          onChange={(event) => attach(event.target)}
        />
        <button
          type="button"
          className="quiet"
          aria-label="Attach a receipt"
          title="Attach a receipt"
          onClick={() => picker.current?.click()}
        >
          <Icon name="attach" />
        </button>
        <textarea
          aria-label="Message"
          placeholder="Ask, or attach a receipt"
          rows={1}
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={(event) => {
            if (event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing) submit(event);
          }}
        />
        {busy ? (
          <button key="stop" type="button" className="primary" aria-label="Stop" title="Stop" onClick={onStop}>
            <Icon name="stop" />
          </button>
        ) : (
          <button key="send" className="primary" aria-label="Send" title="Send" disabled={!ready}>
            <Icon name="send" />
          </button>
        )}
      </div>
    </form>
  );
}

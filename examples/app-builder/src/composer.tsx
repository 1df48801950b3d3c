import { type SyntheticEvent, useState } from "react";
import { IconButton } from "./icon";

interface Props {
  working: boolean;
  locked: boolean;
  onSend: (text: string) => void;
  onStop: () => void;
}

export function Composer({ working, locked, onSend, onStop }: Props) {
  const [text, setText] = useState("");
  const ready = !locked && text.trim() !== "";

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    if (!ready) return;
    onSend(text.trim());
    setText("");
  }

  return (
    <div className="composer">
      <textarea
        aria-label="Message"
        placeholder="Describe an app, or a change"
        rows={2}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => {
          if (event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing) submit(event);
        }}
      />
      <IconButton
        className="primary"
        icon={working ? "stop" : "send"}
        label={working ? "Stop" : "Send"}
        disabled={!working && !ready}
        onClick={(event) => {
          if (event.detail > 1) return; // The first click of a double click has made it the other button.
          if (working) onStop();
          else submit(event);
        }}
      />
    </div>
  );
}

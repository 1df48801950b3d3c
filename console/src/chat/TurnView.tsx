import type { Chat } from "berth-sdk";
import { FileDiff, Info, Paperclip, Pause } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { baseName, count, duration, plural } from "../format";
import { href } from "../route";
import { Problem, Spinner } from "../ui";
import { Artifact } from "./Artifact";
import { Compact, ContextUse } from "./Context";
import { Dropped } from "./Dropped";
import { Fork } from "./Fork";
import type { Item, Turn } from "./log";
import { Markdown } from "./Markdown";
import { Plan, Result } from "./Plan";
import { Undo } from "./Undo";
import { CallView, Reasoning, ToolView } from "./Work";

const itemsAtOnce = 100;
const openArtifacts = 6;

function ItemView({ item, chat, open }: { item: Item; chat: Chat; open: boolean }): VNode {
  return useMemo(() => {
    switch (item.kind) {
      case "text":
        return <Markdown text={item.text} />;
      case "reasoning":
        return <Reasoning text={item.text} />;
      case "tool":
        return (
          <ToolView tool={item}>
            <Items items={item.inner} chat={chat} />
          </ToolView>
        );
      case "call":
        return <CallView call={item} chat={chat} />;
      case "steer":
        return <Said message={item.event.message} files={item.event.files} />;
      case "plan":
        return <Plan steps={item.steps} />;
      case "artifact":
        return <Artifact artifact={item.event} open={open} />;
      case "dropped":
        return <Dropped event={item.event} />;
      case "notice":
        return (
          <div class={`note ${item.event.level === "warning" ? "warn" : ""}`}>
            <Info size={16} />
            <p>{item.event.text}</p>
          </div>
        );
    }
  }, [item.seq]);
}

/** The last of a turn's steps, or of a subagent's. */
function Items({ items, chat }: { items: Item[]; chat: Chat }): VNode {
  const [shown, setShown] = useState(itemsAtOnce);
  const hidden = Math.max(0, items.length - shown);
  const firstArtifact = items.findIndex((item) => item.kind === "artifact");
  return (
    <>
      {hidden > 0 && (
        <button onClick={() => setShown(shown + itemsAtOnce)}>Show more of {plural(hidden, "earlier step")}</button>
      )}
      {items.slice(hidden).map((item, i) => (
        <ItemView key={item.key} item={item} chat={chat} open={hidden + i - firstArtifact < openArtifacts} />
      ))}
    </>
  );
}

function Message({ text }: { text: string }): VNode {
  const [all, setAll] = useState(text.length < 2000);
  return (
    <p>
      {all ? text : `${text.slice(0, 1500)}… `}
      {!all && (
        <button class="link" onClick={() => setAll(true)}>
          Show all
        </button>
      )}
    </p>
  );
}

/** A message of the user's, with its files. */
function Said({ message, files }: { message?: string; files?: string[] }): VNode {
  return (
    <div class="message">
      {message && <Message text={message} />}
      {files?.map((path) => (
        <span class="chip">
          <Paperclip size={13} />
          <bdi class="clip">{baseName(path)}</bdi>
        </span>
      ))}
    </div>
  );
}

interface Props {
  turn: Turn;
  chat: Chat;
  isLast: boolean;
}

function Ending({ turn, chat, isLast }: Props): VNode | null {
  const { started, finished, firstText } = turn;
  if (!finished) {
    if (turn.items.some((item) => item.kind === "call" && !item.answered)) {
      return turn.paused ? (
        <p class="status">
          <Pause size={15} /> Paused. The work goes on when you answer.
        </p>
      ) : null;
    }
    return (
      <p class="status">
        <Spinner /> Working
      </p>
    );
  }
  const since = (time: string): string => duration(Date.parse(time) - Date.parse(started.time));
  return (
    <>
      {finished.result !== undefined && <Result value={finished.result} />}
      <Problem error={finished.error && `${finished.error.message} (${finished.error.code})`} />
      <footer>
        {started.effort && <span class="badge">{started.effort} effort</span>}
        {started.mode === "plan" && <span class="badge">Plan mode</span>}
        {finished.status === "cancelled" && <span class="badge warn">Stopped</span>}
        {finished.finish_reason === "length" && <span class="badge warn">Cut short</span>}
        {finished.finish_reason === "content_filter" && <span class="badge warn">Refused</span>}
        {turn.left && <span class="badge">Left by a rewind</span>}
        <span>
          {since(finished.time)}
          {firstText && `, first text in ${since(firstText)}`} · {count(finished.usage.input_tokens)} tokens in,{" "}
          {count(finished.usage.output_tokens)} out
        </span>
        {finished.context && <ContextUse context={finished.context} />}
        <div>
          {finished.snapshot_id && (
            <>
              <a class="button link" href={href("chats", chat.id, "changes", turn.number)}>
                <FileDiff size={14} /> What changed
              </a>
              <Fork chat={chat} turn={turn.number} class="link" />
            </>
          )}
          {isLast && !turn.left && !started.compact && <Compact chat={chat} />}
          {!turn.left && <Undo chat={chat} turn={turn.number} />}
        </div>
      </footer>
    </>
  );
}

export function TurnView({ turn, chat, isLast }: Props): VNode {
  return useMemo(
    () => (
      <article class="turn" aria-label={`Turn ${turn.number}`} data-left={turn.left}>
        {!turn.started.compact && <Said message={turn.started.message} files={turn.started.files} />}
        <Items items={turn.items} chat={chat} />
        <Ending turn={turn} chat={chat} isLast={isLast} />
      </article>
    ),
    [turn.seq, isLast],
  );
}

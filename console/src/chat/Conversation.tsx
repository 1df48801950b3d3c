import type { Chat, WhenBusy } from "berth-sdk";
import { MessageSquare } from "lucide-preact";
import { Fragment, type VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { plural } from "../format";
import { useAction } from "../hooks";
import { unreachable } from "../server";
import { useStore } from "../store";
import { Empty, Problem, Skeleton } from "../ui";
import { Composer } from "./Composer";
import { type Attempt, useDraft } from "./draft";
import { Dropped } from "./Dropped";
import { type LoadEarlier, turnsAtOnce } from "./follow";
import type { Log } from "./log";
import { Queue } from "./Queue";
import { useKeepPlace, useStickToEnd } from "./scroll";
import { send } from "./send";
import { TurnView } from "./TurnView";

interface Props {
  chat: Chat;
  log: Log;
  loadEarlier: LoadEarlier;
  /** How many events the chat had when it was opened. */
  stored: number;
}

export function Conversation({ chat, log, loadEarlier, stored }: Props): VNode {
  const [shown, setShown] = useState(turnsAtOnce);
  const scroller = useRef<HTMLDivElement>(null);
  const stick = useStickToEnd(scroller);
  useEffect(() => {
    const observer = new ResizeObserver(stick.scrollToEnd);
    observer.observe(scroller.current!.firstElementChild!);
    return () => observer.disconnect();
  }, []);

  const turns = log.turns.slice(-shown);
  const hidden = (turns[0]?.number ?? 1) - 1;
  const last = turns.at(-1);
  const keepPlace = useKeepPlace(scroller, shown);
  const loading = useAction();
  const showMore = () =>
    loading.run(async () => {
      if (log.turns.length < shown + turnsAtOnce) await loadEarlier(turnsAtOnce);
      keepPlace();
      setShown(shown + turnsAtOnce);
    });
  const onScroll = (): void => {
    stick.onScroll();
    const nearTop = scroller.current!.scrollTop < 200;
    if (nearTop && hidden > 0 && log.seq >= stored && !loading.busy && loading.error === undefined) void showMore();
  };
  const draft = useDraft(`chat ${chat.id}`);
  // The log shows whether a message arrived, even if the reply to its request was lost.
  useEffect(() => log.turns.forEach(({ started }) => draft.accepted(started.message_id)), [draft, log.turns.length]);
  useEffect(() => log.waiting.ids.forEach((id) => draft.accepted(id)), [draft, log.waiting.ids.length]);
  const busy = log.running || log.waiting.any;
  const [whenBusy, setWhenBusy] = useState<WhenBusy>("queue");
  const onSend = async (attempt: Attempt): Promise<void> => {
    await send(chat, draft, attempt, busy ? whenBusy : undefined);
    scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  };
  const droppedAfter = (turns: number) => log.dropped.get(turns)?.map((event) => <Dropped event={event} />);
  return (
    <div class="conversation">
      <div ref={scroller} role="region" aria-label="Conversation" tabIndex={0} onScroll={onScroll}>
        <div class="turns">
          {log.seq < stored && log.error === undefined ? (
            <Skeleton />
          ) : (
            <>
              {!last && (
                <Empty icon={MessageSquare} title="No messages yet">
                  The agent starts when you send one.
                </Empty>
              )}
              {hidden > 0 && (
                <button disabled={loading.busy} onClick={showMore}>
                  Show more of {plural(hidden, "earlier turn")}
                </button>
              )}
              <Problem error={loading.error} />
              {droppedAfter(hidden)}
              {turns.map((turn) => (
                <Fragment key={turn.number}>
                  <TurnView turn={turn} chat={chat} isLast={turn === last} />
                  {droppedAfter(turn.number)}
                </Fragment>
              ))}
            </>
          )}
          {useStore(unreachable) && (
            <p class="note warn" role="status">
              The server cannot be reached. Reconnecting…
            </p>
          )}
          <Problem error={log.error} retry={() => location.reload()} />
        </div>
      </div>
      <p class="unseen" role="status">
        {last && `Turn ${last.number} is ${last.finished?.status ?? (last.paused ? "paused" : "running")}.`}
      </p>
      {log.seq >= stored && <Queue chat={chat} log={log} />}
      <Composer
        draft={draft}
        onSend={onSend}
        onStop={log.running ? () => chat.cancel({ turn: last?.number }) : undefined}
      >
        {busy && (
          <select
            aria-label="While it works"
            title="Queue runs it next, Steer adds it to this turn, and Interrupt stops this turn first"
            value={whenBusy}
            onChange={(event) => setWhenBusy(event.currentTarget.value as WhenBusy)}
          >
            <option value="queue">Queue</option>
            <option value="steer">Steer</option>
            <option value="interrupt">Interrupt</option>
          </select>
        )}
      </Composer>
    </div>
  );
}

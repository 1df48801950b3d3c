import type { ChatEvent, Schemas } from "../types.js";

export interface HistoryTurn {
  number: number;
  /** What the user said. */
  message: string;
  /** The id of that message in `useBerthChat`. */
  messageId: string;
  status: Schemas["Turn"]["status"];
  /** A rewind has taken it back, and it can be redone. */
  undone: boolean;
}

/** What a chat's events add up to. Each `seq` is that of the latest such event, or 0. */
export interface Timeline {
  /** Every turn, by its number. They make a tree, since a turn may follow a rewind. */
  turns: Readonly<Record<number, Omit<HistoryTurn, "undone"> & { parent: number; compact?: boolean }>>;
  /** The turn that the chat is at. */
  head: number;
  /** The furthest turn that a redo can reach. */
  tip: number;
  finishedSeq: number;
  rewoundSeq: number;
  serviceSeq: number;
  /** When a service became ready, by its port. */
  readySeq: Readonly<Record<number, number>>;
}

export const emptyTimeline: Timeline = {
  turns: {},
  head: 0,
  tip: 0,
  finishedSeq: 0,
  rewoundSeq: 0,
  serviceSeq: 0,
  readySeq: {},
};

/** The timeline after an event. It is the same object if the event changes nothing. */
export function advance(before: Timeline, event: ChatEvent): Timeline {
  const { seq, turn: number } = event;
  switch (event.type) {
    case "turn.started": {
      const { message, message_id: messageId = `message_${number}`, compact } = event;
      const turn = { number, message, messageId, status: "running" as const, parent: before.head, compact };
      return { ...before, turns: { ...before.turns, [number]: turn }, head: number, tip: number };
    }
    case "turn.finished": {
      const turn = { ...before.turns[number]!, status: event.status };
      return { ...before, turns: { ...before.turns, [number]: turn }, finishedSeq: seq };
    }
    case "chat.rewound": {
      const head = event.to_turn;
      const sameBranch = head === 0 || pathTo(before).some((turn) => turn.number === head);
      return { ...before, head, tip: sameBranch ? before.tip : head, rewoundSeq: seq };
    }
    case "service.ready":
      return { ...before, serviceSeq: seq, readySeq: { ...before.readySeq, [event.port ?? 0]: seq } };
    default:
      return event.type.startsWith("service.") ? { ...before, serviceSeq: seq } : before;
  }
}

/** The turns that lead to the tip, oldest first. */
function pathTo({ turns, tip }: Pick<Timeline, "turns" | "tip">): Timeline["turns"][number][] {
  const path = [];
  for (let turn = turns[tip]; turn; turn = turns[turn.parent]) path.push(turn);
  return path.reverse();
}

/** The messages' turns among those, which leaves out compactions. */
export const branchOf = (timeline: Pick<Timeline, "turns" | "head" | "tip">): HistoryTurn[] =>
  pathTo(timeline)
    .filter(({ compact }) => !compact)
    .map(({ number, message, messageId, status }) => ({
      number,
      message,
      messageId,
      status,
      undone: number > timeline.head,
    }));

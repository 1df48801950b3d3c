import { useMemo } from "react";
import { type HistoryTurn, branchOf } from "./timeline.js";
import { type Workspace, useWorkspaceState } from "./workspace.js";

export interface History {
  /** The conversation's turns, oldest first, and then those that can be redone. A new turn takes the place of these. */
  turns: HistoryTurn[];
  /** Changes when the stored conversation may have: give it to an effect that calls `useBerthChat`'s `refresh`. */
  version: string;
  canUndo: boolean;
  canRedo: boolean;
  /** Takes back a turn, by default the last, with all that came after it. */
  undo: (turn?: number) => Promise<void>;
  /** Goes to the end of a turn, by default the first that is undone. */
  redo: (turn?: number) => Promise<void>;
}

/** A chat's turns, with undo and redo of its files and its conversation. Those two need the scope `rewind`. */
export function useHistory(workspace: Workspace): History {
  const { turns: all, head, tip, finishedSeq, rewoundSeq, recoveries } = useWorkspaceState(workspace);
  const turns = useMemo(() => branchOf({ turns: all, head, tip }), [all, head, tip]);
  const idle = all[head]?.status !== "running";
  const next = turns.find((turn) => turn.undone)?.number;
  const last = turns.filter((turn) => !turn.undone).at(-1)?.number ?? 0;
  return {
    turns,
    version: [head, finishedSeq, rewoundSeq, recoveries].join(),
    canUndo: idle && head > 0,
    canRedo: idle && next !== undefined,
    async undo(turn = last) {
      if (turn > 0) await workspace.chat.rewind({ before_turn: turn });
    },
    async redo(turn = next) {
      if (turn !== undefined) await workspace.chat.rewind({ turn });
    },
  };
}

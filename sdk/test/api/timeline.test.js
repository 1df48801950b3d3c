import assert from "node:assert/strict";
import { test } from "node:test";
import { advance, branchOf, emptyTimeline } from "../../dist/react/timeline.js";

test("useHistory's turns follow rewinds from branch to branch", () => {
  let timeline = emptyTimeline;
  const after = (event) => {
    timeline = advance(timeline, event);
    return branchOf(timeline)
      .map(({ number, undone }) => (undone ? `(${number})` : number))
      .join(" ");
  };
  const start = (turn) => after({ type: "turn.started", turn });
  const rewind = (to_turn) => after({ type: "chat.rewound", to_turn });
  assert.deepEqual([start(1), start(2), start(3)], ["1", "1 2", "1 2 3"]);
  assert.deepEqual([rewind(0), rewind(2), rewind(1)], ["(1) (2) (3)", "1 2 (3)", "1 (2) (3)"]);
  assert.deepEqual([start(4), rewind(1), rewind(3)], ["1 4", "1 (4)", "1 2 3"]);
});

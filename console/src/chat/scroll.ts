import type { RefObject } from "preact";
import { useRef } from "preact/hooks";

/** `keep` scrolls an element to its end, unless the reader has scrolled away from there. */
export function useStickToEnd(ref: RefObject<HTMLElement | null>): { keep: () => void; onScroll: () => void } {
  const state = useRef({ stuck: true, top: 0 }).current;
  return {
    keep() {
      if (state.stuck && ref.current) ref.current.scrollTop = ref.current.scrollHeight;
    },
    onScroll() {
      const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = ref.current ?? {};
      // The content may have grown since the last keep, so only a move upwards lets go.
      state.stuck = scrollHeight - scrollTop - clientHeight < 40 || (state.stuck && scrollTop >= state.top);
      state.top = scrollTop;
    },
  };
}

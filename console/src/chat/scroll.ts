import type { RefObject } from "preact";
import { useRef } from "preact/hooks";

/** `scrollToEnd` scrolls an element to its end, unless the reader has scrolled away from there. */
export function useStickToEnd(ref: RefObject<HTMLElement | null>): { scrollToEnd: () => void; onScroll: () => void } {
  const state = useRef({ stuck: true, top: 0 }).current;
  return {
    scrollToEnd() {
      if (state.stuck && ref.current) ref.current.scrollTop = ref.current.scrollHeight;
    },
    onScroll() {
      const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = ref.current ?? {};
      // The content may have grown since the last scroll, so only scrolling up stops the following.
      state.stuck = scrollHeight - scrollTop - clientHeight < 40 || (state.stuck && scrollTop >= state.top);
      state.top = scrollTop;
    },
  };
}

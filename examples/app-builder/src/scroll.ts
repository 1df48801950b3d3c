import { type UIEvent, useEffect, useRef } from "react";

/** Props that keep a box scrolled to its end as it grows. A reader who has scrolled up is left there. */
export function useScrollToEnd<Box extends HTMLElement>() {
  const ref = useRef<Box>(null);
  const atEnd = useRef(true);
  useEffect(() => {
    if (atEnd.current) ref.current?.scrollTo({ top: ref.current.scrollHeight });
  });
  function onScroll({ currentTarget: box }: UIEvent) {
    atEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  }
  return { ref, onScroll };
}

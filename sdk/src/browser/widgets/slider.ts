// Sliders and spin buttons that are not inputs. They are stepped with the keyboard, after a press on the track if the way is long.

import { type Widget, wrappersOf } from "../control.js";
import { click, focus, pressKey } from "../events.js";
import { leave } from "../person.js";
import { Refusal } from "../refusal.js";
import { attribute, closest, is, matches } from "../tree.js";
import { until } from "../wait.js";

/** More steps than this are a long way. */
const FAR = 50;

const valueOf = (element: Element): string => attribute(element, "aria-valuenow");

export const slider: Widget = {
  kind: "text",
  read: valueOf,
  details: (element) => ({
    widget: matches(element, "[role=slider]") ? "slider" : "spinbutton",
    format: "a number",
    ...(is(element, "input") && { readOnly: undefined }), // That is how it keeps the browser from moving it.
    min: attribute(element, "aria-valuemin") || undefined,
    max: attribute(element, "aria-valuemax") || undefined,
  }),
  async write(element, value, job) {
    const [min, max] = [attribute(element, "aria-valuemin"), attribute(element, "aria-valuemax")];
    const wanted = value.trim() ? +value : NaN;
    if (!(wanted >= +(min || -Infinity) && wanted <= +(max || Infinity))) {
      throw new Refusal(`it takes a number from ${min || "any"} to ${max || "any"}`);
    }
    const gap = (now = element) => +(wanted - +valueOf(now)).toFixed(9);

    /** Returns how far an input has moved it. */
    async function move(input: () => unknown): Promise<number> {
      job.proceed();
      const before = gap();
      await input();
      return until(() => before - gap(), 150);
    }
    const keys = matches(element, "[role=spinbutton],[aria-orientation=vertical]")
      ? ["ArrowDown", "ArrowUp"]
      : ["ArrowLeft", "ArrowRight"];
    const step = () => move(() => pressKey(element, keys[+(gap() > 0)]!));

    const thumb = is(element, "input") ? (closest(element, "[tabindex='0']") ?? element) : element;
    focus(thumb);
    const towards = Math.sign(gap());
    let size = towards && (await step());
    // From right to left, the keys are the other way round.
    if (towards && size * towards <= 0) size = (keys.reverse(), await step());
    // A track that another thumb shares is left alone, since a press might move that one.
    const track = wrappersOf(element).find((wrapper) => wrapper.clientWidth > 99);
    for (let tries = 2; track && size && max && tries-- && Math.abs(gap() / size) > FAR;) {
      const { x, width } = element.getBoundingClientRect();
      const clientX = x + width / 2 + (gap() / (+max - +min)) * track.clientWidth;
      await move(() => click(track, { clientX }));
    }
    focus(thumb);
    // It ends at the value, or once a step has not brought it nearer.
    for (let last = Infinity; size && gap() && Math.abs(gap()) < last; await step()) last = Math.abs(gap());
    await leave();
    if (gap() && size) throw new Refusal(`it moves in steps of ${Math.abs(+size.toFixed(9))}`);
    return (now) => !gap(now);
  },
};

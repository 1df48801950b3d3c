// File inputs, which take files of the chat's.

import { causeOf } from "../../http.js";
import type { Widget } from "../control.js";
import { fire } from "../events.js";
import { Refusal } from "../refusal.js";
import { ownText, parseList } from "../text.js";
import { closest, descendants, matches } from "../tree.js";
import { nextTask } from "../wait.js";

/** The files that each input had, by the state that was saved of it. */
const saved = new WeakMap<Element, Map<string, File[]>>();

const read = ({ files }: HTMLInputElement): string => [...files!].map((one) => one.name).join(", ");

function isAccepted({ accept }: HTMLInputElement, { name, type }: File): boolean {
  const fits = (rule: string) =>
    rule.startsWith(".") ? name.toLowerCase().endsWith(rule) : type.startsWith(rule.replace(/\*.*/, ""));
  return (
    accept
      .toLowerCase()
      .match(/[^\s,]+/g)
      ?.some(fits) ?? true
  );
}

async function give(element: HTMLInputElement, files: File[]): Promise<void> {
  const transfer = new DataTransfer();
  for (const one of files) transfer.items.add(one);
  element.files = transfer.files;
  fire(element, "input");
  fire(element, "change");
  await nextTask();
}

export const file: Widget<HTMLInputElement> = {
  kind: "text",
  read,
  details: ({ accept, multiple }) => ({
    widget: "file",
    format: `the path of a file in your workspace${accept && ` (${accept})`}${multiple ? ", or a JSON array of paths" : ""}`,
    multiple: multiple || undefined,
  }),
  save(element) {
    saved.set(element, (saved.get(element) ?? new Map<string, File[]>()).set(read(element), [...element.files!]));
    return read(element);
  },
  restore: (element, state) => give(element, saved.get(element)?.get(state) ?? []),
  async write(element, value, job) {
    const paths = parseList(value) ?? (value ? [value] : []);
    if (paths.length > 1 && !element.multiple) throw new Refusal("it takes one file");
    const files: File[] = [];
    for (const path of paths) {
      try {
        const blob = await job.options.loadFile!(path);
        files.push(new File([blob], path.split("/").at(-1)!, { type: blob.type.split(";")[0] }));
      } catch (error) {
        throw new Refusal(`the file cannot be read: ${causeOf(error).replace(/\.$/, "")}`);
      }
    }
    if (!files.every((one) => isAccepted(element, one))) throw new Refusal(`it takes only ${element.accept}`);
    job.proceed();

    // Many pages take the files and empty the input. Then they must show each one's name, or its picture.
    const isSign = (one: Element, name: string) =>
      matches(one, "img[src^='blob:'],img[src^='data:']") ||
      (ownText(one).includes(name) && !closest(one, `[role=alert],[role=log],${job.excluded}`));
    const signs = ({ name }: File) => descendants(job.root).filter((one) => isSign(one, name)).length;
    const before = files.map(signs);
    await give(element, files);
    const names = files.map((one) => one.name).join(", ");
    return (now) => read(now) === names || (!!names && files.every((one, index) => signs(one) > before[index]!));
  },
};

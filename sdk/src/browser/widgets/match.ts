import { Refusal } from "../refusal.js";
import { fold } from "../text.js";

/** A miss tells of this many of the options that were found. */
const MOST_TOLD = 30;

/**
 * Finds the choice by its first name, or else by a later one; exactly, or else whatever the case, accents and spacing.
 * Of several with that name it takes the first, unless their first names differ: then there is doubt, and it takes none.
 */
export function match<Choice>(
  choices: Choice[],
  wanted: string,
  namesOf: (choice: Choice) => string[],
): Choice | undefined {
  const names = choices.map(namesOf);
  for (const normal of [String, fold]) {
    const key = normal(wanted);
    for (let rank = 0; rank < 6; rank++) {
      const hits = names.filter((all) => all[rank] !== undefined && (all[rank] || !rank) && normal(all[rank]!) === key);
      if (hits.length)
        return hits.every((hit) => hit[0] === hits[0]![0]) ? choices[names.indexOf(hits[0]!)] : undefined;
    }
  }
  return undefined;
}

/** Refuses a value that names no option, and tells of those that there are, the likeliest first. */
export function miss(wanted: string, found: Iterable<string>): Refusal {
  const start = fold(wanted).slice(0, 3);
  const rank = (name: string) => +!fold(name).includes(start);
  const all = [...new Set(found)].sort((a, b) => rank(a) - rank(b));
  const more = all.length > MOST_TOLD ? ` and ${all.length - MOST_TOLD} more` : "";
  return new Refusal(
    `no option that can be chosen has that text or value; it offers ${JSON.stringify(all.slice(0, MOST_TOLD))}${more}`,
  );
}

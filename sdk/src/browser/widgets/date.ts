// Dates as pages write them. A date is three numbers and never a Date, which a time zone could shift.

import { memoize } from "../collect.js";
import { fold } from "../text.js";

export type Day = [year: number, month: number, day: number];
export type Order = "mdy" | "dmy";

export function parseIso(value: string): Day | undefined {
  const day = /^(\d{4})-(\d\d)-(\d\d)$/.exec(value)?.slice(1).map(Number) as Day | undefined;
  return day && new Date(value).getUTCDate() === day[2] ? day : undefined;
}

const monthName = (month: number, language: string, options: Intl.DateTimeFormatOptions): string =>
  new Intl.DateTimeFormat(language, options)
    .formatToParts(new Date(2000, month - 1, 15))
    .find((part) => part.type === "month")!.value;

/** Long names, and then short ones. The page's and the browser's languages come last, and so win a clash. */
const monthNames = memoize((languages: string) =>
  (["long", "short"] as const).map((month) => {
    const names = new Map<string, number>();
    for (const language of languages.match(/\b[a-z]{2,3}\b/g)!) {
      for (let number = 1; number <= 12; number++) {
        // Some languages decline the name after a day.
        for (const day of [undefined, "numeric"] as const) {
          names.set(fold(monthName(number, language, { month, day })).replace(".", ""), number);
        }
      }
    }
    return names;
  }),
);

/** The number of the first month that a text names. */
export function monthIn(text: string): number | undefined {
  const words = fold(text).match(/\p{L}{3,}/gu) ?? [];
  const languages = `nl pt it es fr de en ${navigator.language} ${document.documentElement.lang}`;
  return words.length
    ? monthNames(languages).flatMap((names) => words.flatMap((word) => names.get(word) ?? []))[0]
    : undefined;
}

/** Reads a date. Numbers that could be in either order are read in `order`, and without one not at all. */
export function readDate(text: string, order?: Order): Day | undefined {
  const digits = text.match(/\d+/g) ?? [];
  const [first = 0, second = 0, third] = digits.map(Number);
  const month = digits.length && monthIn(text);
  if (month) {
    const day = digits.find((number) => number.length < 3);
    return day ? [+(digits.find((number) => number.length === 4) ?? digits[1] ?? NaN), month, +day] : undefined;
  }
  if (third === undefined) return undefined;
  if (digits[0]!.length === 4) return [first, second, third];
  order ??= first > 12 || first === second ? "dmy" : second > 12 ? "mdy" : undefined;
  return order && (order === "dmy" ? [third, second, first] : [third, first, second]);
}

/** Whether a text is this date, in `order`, or with none in either. It may have the year in short, or leave it out. */
export function showsDate(text: string, [year, month, day]: Day, order?: Order): boolean {
  return (order ? [order] : (["mdy", "dmy"] as const)).some((each) => {
    const shown = readDate(text, each);
    return shown?.[1] === month && shown[2] === day && [year, year % 100, NaN].includes(shown[0]);
  });
}

/** The pattern that a hint gives, such as "TT.MM.JJJJ" or "31/12/2030", in the form "dd.mm.yyyy". */
export function patternIn(hint: string): string | undefined {
  const parts = /\b([dmyjtag]{1,4}|\d{1,4})([-./ ]+)([dm]{1,3}|\d\d?)([-./ ,]+)([dmyjtag]{1,4}|\d{1,4})\b/.exec(
    hint.toLowerCase(),
  );
  function tokenOf(part: string, index: number): string {
    if (index % 2) return part;
    if (part.length === 4) return "yyyy";
    if (/\d/.test(part)) return +part > 12 ? "dd" : "mm";
    // In French "jj" is the day, and in German, where that is "tt", the year.
    const isYear = /[ya]/.test(part) || (part[0] === "j" && parts![0].includes("t"));
    return isYear ? "yy" : part[0] === "m" ? part : "d".repeat(part.length);
  }
  const pattern = parts?.slice(1).map(tokenOf).join("");
  return pattern && [..."ymd"].every((letter) => pattern.includes(letter)) ? pattern : undefined;
}

export const orderOf = (pattern: string): Order => (pattern.indexOf("d") < pattern.indexOf("m") ? "dmy" : "mdy");

export function formatDate(pattern: string, day: Day): string {
  return pattern.replace(/y+|m+|d+/g, (token) => {
    if (token === "mmm") return monthName(day[1], document.documentElement.lang || "en", { month: "short" });
    const number = `${day["ymd".indexOf(token[0]!)]}`;
    return token === "yy" ? number.slice(-2) : number.padStart(token.length, "0");
  });
}

export const toIso = (day: Day): string => formatDate("yyyy-mm-dd", day);

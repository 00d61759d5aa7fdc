/** Numbers and dates as people read them. */

export const percent = (share: number, digits = 0) => `${(100 * share).toFixed(digits)}%`;

/** Never 100%, since a suggestion is never certain. */
export const confidence = (chance: number) => percent(Math.min(chance, 0.99));

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const formerly = (patients: string[]) =>
  `The patient was earlier recorded as ${patients.join(", then ")}.`;

export const when = (moment: string) =>
  new Date(moment).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const length = (um: number) =>
  um >= 1000 ? `${+(um / 1000).toFixed(2)} mm` : `${+um.toPrecision(3)} µm`;

export function duration(seconds: number): string {
  if (seconds < 0.9995) return `${+(1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 120) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86_400)} days`;
}

export function bytes(count: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 4);
  return `${+(count / 1024 ** power).toPrecision(3)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function sentence(text: string): string {
  const ended = /[.!?]$/.test(text) ? text : `${text}.`;
  return /^[a-z]+ /.test(ended) ? ended.charAt(0).toUpperCase() + ended.slice(1) : ended;
}

const HUES = ["#00c2a0", "#ffb000", "#3d9bff", "#ff5c8a", "#9be000", "#ff7a1a", "#00d5ff"];

export function colourOf(label: string | null | undefined): string {
  const sum = [...(label ?? "")].reduce(
    (total, letter) => (total * 31 + letter.charCodeAt(0)) % 9973,
    0,
  );
  return HUES[sum % HUES.length] ?? "#00c2a0";
}

/** How many of a list's rows are left out. A very broad search is not counted to its end. */
export const notShown = (
  { total, total_is_exact }: { total: number; total_is_exact: boolean },
  shown: number,
  noun: string,
) => `${total_is_exact ? "" : "At least "}${counted(total - shown, noun)}`;

/** The likeliest classes, worded so that none passes for a suggestion. */
export function likeliestWords(chances: Record<string, number>): string {
  const listed = Object.entries(chances)
    .sort(([, first], [, second]) => second - first)
    .map(([label, chance]) => `${label} ${confidence(chance)}`);
  return listed.length ? `Likeliest: ${listed.join(", ")}` : "";
}

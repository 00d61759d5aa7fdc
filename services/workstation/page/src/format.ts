/** Numbers and dates as people read them. */

export const percent = (share: number, digits = 0) => `${(100 * share).toFixed(digits)}%`;

/** Never 100%, since a suggestion is never certain. */
export const confidence = (chance: number) => percent(Math.min(chance, 0.99));

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const when = (moment: string) =>
  new Date(moment).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const length = (um: number) =>
  um >= 1000 ? `${+(um / 1000).toFixed(2)} mm` : `${+um.toPrecision(3)} µm`;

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

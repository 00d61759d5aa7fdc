/** Loading and changing a screen that others may be changing too. */

import { useRef, useState } from "preact/hooks";
import { type Api, api, isMe, Refusal, take } from "../api";
import { counted } from "../format";
import { useLoad } from "../shell/widgets";

type Screen = Api["Screen"];
export type Change = (
  request: (params: { path: { screen_id: string } }) => Promise<Screen>,
) => Promise<void>;

/** A change was refused because someone else's came first, which is now on show. */
export class Overtaken extends Error {
  constructor(readonly now?: Screen) {
    super("Not saved, since someone else changed this smear first.");
  }
}

export function useScreen(id: string) {
  const params = { path: { screen_id: id } };
  const loaded = useLoad(() => take(api.GET("/api/screens/{screen_id}", { params })), id);
  const [pending, setPending] = useState(0);
  const queue = useRef<Promise<unknown>>(Promise.resolve());
  // A slow reply must not bring back an older state.
  const newest = useRef<Screen | undefined>(undefined);
  if (!loaded.data || loaded.data.revision >= (newest.current?.revision ?? 0))
    newest.current = loaded.data;
  const screen = newest.current;

  const change: Change = (request) => {
    const send = async () => {
      try {
        loaded.set(await request(params));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        const now = await loaded.refresh().catch(() => screen);
        if (error.status !== 409 || now?.revision === screen?.revision) throw error;
        throw new Overtaken(now);
      } finally {
        setPending((count) => count - 1);
      }
    };
    setPending((count) => count + 1);
    // One after another, so that they take effect in the order in which they were made.
    const done = queue.current.then(send);
    queue.current = done.catch(() => {});
    return done;
  };
  return { loaded, screen, change, saving: pending > 0 };
}

export const whose = ({ case: accession, patient }: Screen) =>
  `${accession ? `case ${accession}` : "no case"}, patient ${patient ?? "not recorded"}`;

/** What others have done between two states of a screen, as sentences. */
export function news(before: Screen, now: Screen): string[] {
  const lines: string[] = [];
  if (before.case && now.identified_in > before.identified_in) {
    const was = whose(before) === whose(now) ? "" : ` It was of ${whose(before)}.`;
    lines.push(`After a correction, this smear is of ${whose(now)}.${was}`);
  } else if (now.case !== before.case) {
    lines.push(`This smear is now of ${whose(now)}.`);
  }
  lines.push(...decisions(before, now));
  for (const { by, text } of now.comments.slice(before.comments.length))
    if (!isMe(by)) lines.push(`${by} commented: ${text}`);
  if (now.reports > before.reports) lines.push("The report has been signed.");
  for (const { by, reason } of now.amendments.slice(before.amendments.length))
    if (!isMe(by)) lines.push(`${by} began an amendment: ${reason}`);
  return lines;
}

function decisions(before: Screen, now: Screen): string[] {
  const earlier = new Map(before.cells.map((cell) => [cell.id, cell]));
  const alike = new Map<string, { count: number; by: string; verb: string; rest: string }>();
  for (const { id, decision, label } of now.cells) {
    if (!decision || decision.revision <= before.revision || isMe(decision.by)) continue;
    const old = earlier.get(id);
    const from = old?.label ?? old?.standing;
    const [verb, rest] = !old
      ? ["added", `to ${label}`]
      : !label
        ? ["rejected", `from ${from}`]
        : label === from
          ? ["confirmed", `as ${label}`]
          : ["moved", `from ${from} to ${label}`];
    const key = [decision.by, verb, rest].join();
    alike.set(key, { count: (alike.get(key)?.count ?? 0) + 1, by: decision.by, verb, rest });
  }
  return [...alike.values()].map(
    ({ count, by, verb, rest }) => `${by} ${verb} ${counted(count, "cell")} ${rest}.`,
  );
}

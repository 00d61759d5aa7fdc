/** Which cells the reviewer has really seen, and telling the server when that is a whole class. */

import { useEffect, useRef, useState } from "preact/hooks";
import { type Api, api, isMe, take } from "../api";
import { complain } from "../shell/notices";
import type { Change } from "./changes";

type Cell = Api["ScreenedCell"];

const REJECTED = "rejected";
const LOOK_EVERY_MS = 100;
const SEEN_AFTER_MS = 300;
const SHARE_ON_SHOW = 0.8; // of a picture's height
const RETRY_MS = 3000;

const classOf = (cell: Cell) => (cell.standing === "rejected" ? REJECTED : cell.label);
const decidedByOther = ({ decision }: Cell) => (decision && !isMe(decision.by) ? decision : null);

/** The classes that this user has yet to view. Whoever rejected a cell has seen it. */
export function unviewed(screen: Api["Screen"]): string[] {
  const needed = screen.differential.classes.map(({ label }) => label);
  if (screen.cells.some((cell) => classOf(cell) === REJECTED && decidedByOther(cell)))
    needed.push(REJECTED);
  return needed.filter(
    (label) => !screen.viewed.some((one) => one.label === label && isMe(one.by)),
  );
}

/** The picture of a cell that is still to be seen must carry `unseen.get(id)` as `data-unseen`. */
export function useViewing(screen: Api["Screen"], editable: boolean, change: Change) {
  const [seen, setSeen] = useState<ReadonlySet<string>>(new Set());
  // A class begins afresh with each change that someone else makes to it, or to the patient.
  const changedIn = useRef(new Map<string | null, number>()).current;
  for (const cell of screen.cells) {
    const revisions = [changedIn.get(classOf(cell)) ?? 0, decidedByOther(cell)?.revision ?? 0];
    changedIn.set(classOf(cell), Math.max(screen.identified_in, ...revisions));
  }
  const unseen = new Map<string, string>();
  const complete: string[] = [];
  for (const label of editable ? unviewed(screen) : []) {
    const before = unseen.size;
    for (const cell of screen.cells) {
      const sight = `${cell.id} ${changedIn.get(label)} ${label}`;
      if (classOf(cell) === label && !seen.has(sight)) unseen.set(cell.id, sight);
    }
    if (unseen.size === before) complete.push(label);
  }

  const { revision } = screen;
  const latest = useRef({ complete, revision, change });
  latest.current = { complete, revision, change };
  useEffect(() => {
    let firstOnShow = new Map<string, number>();
    let waitUntil = 0;

    function look() {
      const now = performance.now();
      firstOnShow = new Map(onShow().map((sight) => [sight, firstOnShow.get(sight) ?? now]));
      const long = [...firstOnShow].filter(([, since]) => now - since >= SEEN_AFTER_MS);
      if (long.length) setSeen((seen) => new Set([...seen, ...long.map(([sight]) => sight)]));
    }

    async function report() {
      const { complete, revision, change } = latest.current;
      const [text] = complete;
      if (!text || performance.now() < waitUntil) return;
      waitUntil = Number.POSITIVE_INFINITY;
      try {
        await change((params) =>
          take(api.POST("/api/screens/{screen_id}/viewed", { params, body: { text, revision } })),
        );
        waitUntil = 0;
      } catch (error) {
        if (latest.current.revision === revision) complain(error);
        waitUntil = performance.now() + RETRY_MS;
      }
    }

    const timer = setInterval(() => {
      look();
      report();
    }, LOOK_EVERY_MS);
    return () => clearInterval(timer);
  }, []);
  return unseen;
}

/** Of the pictures still to be seen, those that have loaded and that nothing hides. */
function onShow(): string[] {
  const pictures = [...document.querySelectorAll<HTMLImageElement>("img[data-unseen]")];
  const frame = pictures[0]?.closest(".scroll")?.getBoundingClientRect();
  if (!frame || document.hidden || document.querySelector("dialog[open]")) return [];
  return pictures.flatMap((picture) => {
    if (!picture.complete || !picture.naturalWidth) return [];
    const { top, bottom, height } = picture.getBoundingClientRect();
    const inside = Math.min(bottom, frame.bottom, innerHeight) - Math.max(top, frame.top, 0);
    return inside > SHARE_ON_SHOW * height ? (picture.dataset.unseen ?? []) : [];
  });
}

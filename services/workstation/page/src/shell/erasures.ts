/** When a case is erased, whatever holds a copy of anything asks for it again. */

import { useEffect, useRef } from "preact/hooks";
import { api, BACKGROUND, take } from "../api";

/** It drops what has gone. If it fails, it is run again. */
type Recheck = () => Promise<unknown>;

const ASK_EVERY_MS = 2000;
const holders = new Set<Recheck>();
const due = new Set<Recheck>();

/** Returns the function that ends it. */
export function onErasure(recheck: Recheck): () => void {
  holders.add(recheck);
  return () => void holders.delete(recheck);
}

export function useErasure(recheck: Recheck): void {
  const latest = useRef(recheck);
  latest.current = recheck;
  useEffect(() => onErasure(() => latest.current()), []);
}

/** The server gives only a count, since to name the case would spread what is being erased. */
export async function watchErasures(): Promise<never> {
  const count = () => take(api.GET("/api/cases/erasures", { headers: BACKGROUND })).catch(() => {});
  let known = await count();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, ASK_EVERY_MS));
    const now = await count();
    if (now === undefined) continue;
    const rechecks = [...holders].filter((one) => now !== known || due.has(one));
    known = now;
    due.clear();
    for (const recheck of rechecks) recheck().catch(() => due.add(recheck));
  }
}

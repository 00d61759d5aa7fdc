/** Which view shows, and the case that new work goes to. */

import { signal } from "@preact/signals";
import { getCase, isGone } from "../api";
import { onErasure } from "./erasures";

export type View =
  "cases" | "microscope" | "cells" | "slides" | "review" | "libraries" | "users" | "operations";

function read(): { view: string; id: string } {
  const [, view = "", id = ""] = location.hash.split("/");
  return { view, id };
}

export const route = signal(read());
export const currentCase = signal<string | null>(null);

onErasure(async () => {
  const chosen = currentCase.value;
  if (chosen && (await isGone(getCase(chosen))) && currentCase.value === chosen)
    currentCase.value = null;
});

function follow(): void {
  const now = read();
  if (now.view !== route.value.view || now.id !== route.value.id) route.value = now;
}

addEventListener("hashchange", follow);

export const link = (view: View, id = "") => `#/${view}${id && `/${id}`}`;

export function go(view: View, id = ""): void {
  location.hash = link(view, id);
  follow();
}

/** The HTTP API, typed from its own OpenAPI description. */

import { computed, signal } from "@preact/signals";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export type Api = components["schemas"];
export type Point = [number, number];
export type Box = [number, number, number, number];

export const api = createClient<paths>();
export const me = signal<Api["Me"] | null>(null);
export const account = computed(() => me.value?.account ?? null);
/** For what the page asks by itself, which must not keep an idle user signed in. */
export const BACKGROUND = { "x-background": "1" };
export const RAW = {
  bodySerializer: (body: unknown) => body as BodyInit,
  headers: { "content-type": "application/octet-stream" },
};

let touchedSinceReport = true;

/** The next request tells the server that the user is still there. */
export function noteTouch(): void {
  touchedSinceReport = true;
}

// So whatever the page loads again by itself is in the background too, without having to say so.
api.use({
  onRequest({ request }) {
    if (!touchedSinceReport) request.headers.set("x-background", "1");
    else if (!request.headers.has("x-background")) touchedSinceReport = false;
  },
});

export const isMe = (name: string) => name.toLowerCase() === account.value?.name.toLowerCase();
export const has = (...roles: Api["Account"]["roles"]) =>
  roles.some((role) => account.value?.roles.includes(role));
export const isStaff = () => has("technologist", "pathologist");

/** Start afresh, so that nothing of a patient's stays on the screen or in memory. */
export function leave(): void {
  if (account.value) location.reload();
}

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** It says nothing of the thing that was asked for, so asking again may succeed. */
export const isOutage = (error: unknown) => !(error instanceof Refusal) || error.status >= 500;

export function refusal(status: number, body: unknown): Error {
  if (status === 401) leave();
  const detail = (body as { detail?: unknown } | undefined)?.detail;
  return new Refusal(
    typeof detail === "string" ? detail : `The server answered ${status}.`,
    status,
  );
}

/** The data of a reply, or its one-line error thrown. */
export async function take<Data>(
  request: Promise<{ data?: Data; error?: unknown; response: Response }>,
): Promise<Data> {
  const { data, error, response } = await request.catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (!response.ok) throw refusal(response.status, error);
  return data as Data;
}

/** As `take`, but null where there is no such thing. */
export async function takeIfThere<Data>(request: Parameters<typeof take<Data>>[0]) {
  const reply = await request.catch(() => undefined);
  return reply?.response.status === 404 ? null : take(request);
}

/** Whether it is no longer there for this user: a viewer is refused what has been erased. */
export async function isGone(request: Parameters<typeof take>[0]): Promise<boolean> {
  try {
    await take(request);
    return false;
  } catch (error) {
    if (error instanceof Refusal && [403, 404].includes(error.status)) return true;
    throw error;
  }
}

export const getCase = (accession: string) =>
  api.GET("/api/cases/one", { params: { query: { accession } } });

export function imageUrl(file: string, box?: readonly number[] | null, side?: number): string {
  const query = new URLSearchParams((box ?? []).map((edge) => ["box", `${edge}`]));
  if (side) query.set("side", `${Math.round(side)}`);
  return `/api/images/${file}?${query}`;
}

export const uploadImage = (file: File) =>
  take(
    api.POST("/api/images", {
      ...RAW,
      params: { query: { name: file.name.slice(-200) } },
      body: file as unknown as string,
    }),
  );

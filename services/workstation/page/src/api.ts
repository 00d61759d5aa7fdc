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

export const has = (...roles: Api["Account"]["roles"]) =>
  roles.some((role) => account.value?.roles.includes(role));
export const isStaff = () => has("technologist", "pathologist");

/** Start afresh, so that nothing of a patient's stays on the screen or in memory. */
export function leave(): void {
  if (account.value) location.reload();
}

export function refusal(status: number, body: unknown): Error {
  if (status === 401) leave();
  const detail = (body as { detail?: unknown } | undefined)?.detail;
  return new Error(typeof detail === "string" ? detail : `The server answered ${status}.`);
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

/** What the status line says: the last message, and the work under way. */

import { signal } from "@preact/signals";
import { type Api, api, BACKGROUND, take } from "../api";
import { sentence } from "../format";
import { route } from "./route";

/** A button beside the message. */
interface Offer {
  title: string;
  accept: () => unknown;
}

export const notice = signal<{ text: string; bad: boolean; offer?: Offer } | null>(null);
export const activities = signal<(Api["Activity"] & { cancel: () => unknown })[]>([]);

// What was said of one view must not be read as being about the next.
route.subscribe(() => {
  notice.value = null;
});

export function tell(text: string, offer?: Offer): void {
  notice.value = { text, bad: false, offer };
}

export function complain(error: unknown): void {
  notice.value = { text: sentence(error instanceof Error ? error.message : `${error}`), bad: true };
}

/** An event handler whose failure is shown. */
export const attempt =
  <Args extends unknown[]>(action: (...args: Args) => unknown) =>
  async (...args: Args): Promise<void> => {
    try {
      if (notice.value?.bad) notice.value = null;
      await action(...args);
    } catch (error) {
      complain(error);
    }
  };

export function show(
  id: string,
  activity?: Api["Activity"],
  cancel = () => activity && (answer(activity, "cancel") as unknown),
): void {
  const others = activities.value.filter((other) => other.id !== id);
  activities.value = activity
    ? [...others, { ...activity, cancel }].sort((a, b) => a.id.localeCompare(b.id))
    : others;
}

/** Show an activity's progress until it ends, and return its result. */
export async function finish<Result = unknown>(started: Api["Activity"]): Promise<Result> {
  let activity = started;
  try {
    while (activity.state === "running") {
      show(activity.id, activity);
      const params = { path: { activity_id: activity.id } };
      activity = await take(
        api.GET("/api/activities/{activity_id}", { params, headers: BACKGROUND }),
      );
    }
  } finally {
    show(activity.id);
  }
  if (activity.error) throw new Error(activity.error);
  return activity.result as Result;
}

export const answer = (activity: Api["Activity"], how: "confirm" | "cancel") =>
  take(
    api.POST(`/api/activities/{activity_id}/${how}`, {
      params: { path: { activity_id: activity.id } },
    }),
  );

/** After a reload, what was under way still is. */
export async function resumeActivities(): Promise<void> {
  for (const activity of await take(api.GET("/api/activities"))) {
    finish(activity).then(() => tell(`${activity.title}: done.`), complain);
  }
}

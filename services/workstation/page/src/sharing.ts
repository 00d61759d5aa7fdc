/** Choosing the viewers who may see a case, a slide or a library. */

import { type Api, api, take } from "./api";
import { ask } from "./shell/dialogs";
import { tell } from "./shell/notices";

export async function share(
  what: string,
  target: { case: string } | { slide_id: string } | { library: string },
  sees: (user: Api["Account"]) => boolean,
  note?: string,
): Promise<void> {
  const clinical = ({ roles }: Api["Account"]) =>
    roles.includes("technologist") || roles.includes("pathologist");
  const viewers = (await take(api.GET("/api/users"))).filter(
    (user) => !clinical(user) && !user.disabled && user.roles.some((role) => role !== "microscope"),
  );
  if (!viewers.length)
    return tell(
      "There are no viewers to share with. Technologists and pathologists see everything.",
    );
  const names = viewers.map((user) => user.name);
  ask({
    title: `Share ${what}`,
    note,
    action: "Save",
    fields: {
      users: {
        label: "Viewers who may see it",
        kind: "checks",
        options: names,
        value: viewers
          .filter(sees)
          .map((user) => user.name)
          .join("\n"),
      },
    },
    submit: async ({ users }) => {
      for (const user of viewers) {
        const shared = users.split("\n").includes(user.name);
        if (shared !== sees(user))
          await take(api.POST("/api/shares", { body: { user: user.name, shared, ...target } }));
      }
    },
  });
}

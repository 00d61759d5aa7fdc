/** Choosing the viewers who may see a case, a slide or a library. */

import { type Api, api, take } from "./api";
import { ask, type Field } from "./shell/dialogs";
import { tell } from "./shell/notices";

export async function share(
  what: string,
  target: { case: string } | { slide_id: string } | { library: string },
  sees: (user: Api["Account"]) => boolean,
  note?: string,
  /** Given for a library, whose clinical facts are shared separately. */
  seesFacts?: typeof sees,
): Promise<void> {
  const isStaff = ({ roles }: Api["Account"]) =>
    roles.includes("technologist") || roles.includes("pathologist");
  const viewers = (await take(api.GET("/api/users"))).filter(
    (user) => !isStaff(user) && !user.disabled && user.roles.some((role) => role !== "microscope"),
  );
  if (!viewers.length)
    return tell(
      "There are no viewers to share with. Technologists and pathologists see everything.",
    );
  const choice = (label: string, chosen: typeof sees): Field => ({
    label,
    kind: "checks",
    options: viewers.map((user) => user.name),
    value: viewers
      .filter(chosen)
      .map((user) => user.name)
      .join("\n"),
  });
  const fields: Record<string, Field> = { users: choice("Viewers who may see it", sees) };
  if (seesFacts)
    fields.clinical = choice(
      "Of these, who may also see its accession numbers and clinical facts",
      seesFacts,
    );
  ask({
    title: `Share ${what}`,
    note,
    action: "Save",
    fields,
    submit: async (values) => {
      for (const user of viewers) {
        const ticked = (field: string) => !!values[field]?.split("\n").includes(user.name);
        const shared = ticked("users");
        const clinical = shared && ticked("clinical");
        if (shared !== sees(user) || clinical !== !!seesFacts?.(user))
          await take(
            api.POST("/api/shares", { body: { user: user.name, shared, clinical, ...target } }),
          );
      }
    },
  });
}

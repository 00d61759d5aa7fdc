/** What the microscope's commands do. */

import { type Api, account, api, isStaff, take } from "../api";
import { openImage } from "../cells/state";
import { length } from "../format";
import { handle } from "../shell/commands";
import { ask } from "../shell/dialogs";
import { complain, finish, tell } from "../shell/notices";
import { currentCase, go } from "../shell/route";
import { scene } from "./live";

const STEP = 0.5; // of a field

export const isHolder = () => scene.value?.holder === account.value?.name;
export const mayDrive = () =>
  isStaff() && !!scene.value?.status && (!scene.value.holder || isHolder());

function status(): Api["Status"] {
  const { status, trouble, holder } = scene.value ?? {};
  if (status) return status;
  throw new Error(
    trouble ?? (holder ? `${holder} holds the microscope.` : "The microscope is not connected."),
  );
}

function lens(): Api["Lens"] {
  const found = status().objectives.find(({ name }) => name === status().objective);
  if (!found) throw new Error("Choose the objective that is in place first.");
  return found;
}

export const centre = async (x_px: number, y_px: number) =>
  finish(await take(api.POST("/api/microscope/centre", { body: { x_px, y_px } })));

export const control = (action: Api["Controlling"]["action"], user?: string) =>
  take(api.POST("/api/microscope/controls", { body: { action, user } }));

async function step(right: number, down: number): Promise<undefined> {
  const [width, height] = scene.value?.frame_size ?? [];
  if (!width || !height) throw new Error("There is no picture yet to move by.");
  await centre(STEP * right * width, STEP * down * height);
}

async function focus(focus_um: number, relative: boolean): Promise<undefined> {
  await finish(await take(api.POST("/api/microscope/focus", { body: { focus_um, relative } })));
}

export async function goToMark(mark: { id: string; label?: string | null }): Promise<string> {
  go("microscope");
  const params = { path: { mark_id: mark.id } };
  const off = await finish<number>(
    await take(api.POST("/api/microscope/go/{mark_id}", { params })),
  );
  return `At the ${mark.label ?? ""} mark, within ${length(Math.max(off, 0.1))}.`.replace(
    "  ",
    " ",
  );
}

export const goTo = async (body: Api["Destination"]) =>
  finish(await take(api.POST("/api/microscope/go", { body })));

export async function calibrate(): Promise<void> {
  const query = lens().oil ? { objective: lens().name } : {};
  await finish(await take(api.POST("/api/microscope/calibrate", { params: { query } })));
  tell("The microscope is calibrated.");
}

export const markHere = () =>
  ask({
    title: "Mark the middle of the field",
    action: "Mark",
    fields: {
      label: { label: "Label", optional: true },
      description: { label: "Description", kind: "area", optional: true },
    },
    submit: async ({ label, description }) => {
      await take(api.POST("/api/microscope/mark", { body: { label: label || null, description } }));
      tell("Marked.");
    },
  });

let visited = new Set<string>();

/** Each of the slide's marks in turn, the nearest first. */
async function nextMark(): Promise<string> {
  const { slide, fix } = scene.value?.whereabouts ?? {};
  if (!slide)
    throw new Error(
      "The field is not recognised. Move to tissue, or choose a mark under Slides and press Drive there.",
    );
  const marks = await take(
    api.GET("/api/slides/{slide_id}/marks", { params: { path: { slide_id: slide.id } } }),
  );
  if (marks.every(({ id }) => visited.has(id))) visited = new Set();
  const [x, y] = fix?.centre ?? [0, 0];
  const far = ({ figure }: Api["Mark"]) =>
    Math.hypot((figure.points[0]?.[0] ?? 0) - x, (figure.points[0]?.[1] ?? 0) - y);
  const [mark] = marks.filter(({ id }) => !visited.has(id)).sort((a, b) => far(a) - far(b));
  if (!mark) return "This slide has no marks.";
  visited.add(mark.id);
  return goToMark(mark);
}

function scan(): undefined {
  const names = Object.keys(status().calibration.optics);
  if (!names.length) throw new Error("Calibrate the microscope first, on stained tissue.");
  ask({
    title: "Scan the slide",
    note: "A panorama finds the tissue, which is then taken at the objective that you choose.",
    action: "Scan",
    fields: {
      name: { label: "Name of the new slide" },
      objective: { label: "Objective", kind: "choice", options: names, value: status().objective },
      accession: { label: "Case", value: currentCase.value, optional: true },
      around: { label: "Only this many millimetres around here", kind: "number", optional: true },
    },
    submit: async ({ name, objective, accession, around }) => {
      const { x_um, y_um, travel_um } = status();
      const [x, y, reach] = [x_um ?? 0, y_um ?? 0, 1000 * Number(around)];
      const [x0, y0, x1, y1] = travel_um ?? [0, 0, 0, 0];
      const region_um: Api["Scanning"]["region_um"] = reach
        ? [
            Math.max(x - reach, x0),
            Math.max(y - reach, y0),
            Math.min(x + reach, x1),
            Math.min(y + reach, y1),
          ]
        : null;
      const started = await take(
        api.POST("/api/microscope/scan", {
          body: { name, objective, case: accession || null, region_um },
        }),
      );
      if (started.error) throw new Error(started.error);
      finish(started).then(() => tell(`${name} is scanned and mapped.`), complain);
    },
  });
}

handle({
  stop: async () => {
    if (!scene.value?.status && !scene.value?.holder && scene.value?.trouble) return;
    await take(api.POST("/api/microscope/stop"));
    return "Stopped.";
  },
  move_left: () => step(-1, 0),
  move_right: () => step(1, 0),
  move_up: () => step(0, -1),
  move_down: () => step(0, 1),
  focus_up: () => focus(lens().depth_of_field_um / 2, true),
  focus_down: () => focus(-lens().depth_of_field_um / 2, true),
  set_focus: async (number) => {
    await focus((lens().focus_um ?? 0) + ((number - 50) * lens().depth_of_field_um) / 2, false);
    return `Focus ${number}.`;
  },
  set_light: async (percent) => {
    await finish(await take(api.POST("/api/microscope/lamp", { body: { percent } })));
    return `Light ${percent}.`;
  },
  change_objective: async (position) => {
    const objective = status().objectives.find((one) => one.position === position)?.name;
    if (!objective) throw new Error(`There is no objective at position ${position}.`);
    await finish(await take(api.POST("/api/microscope/objective", { body: { objective } })));
    return `Objective ${objective}.`;
  },
  autofocus: async () => {
    await finish(await take(api.POST("/api/microscope/autofocus")));
    return "In focus.";
  },
  transfer: async () => openImage(await take(api.POST("/api/microscope/transfer"))),
  update_system: async () => {
    scene.value = await take(api.GET("/api/microscope/scene"));
    return "System updated.";
  },
  follow: async () => {
    const following = scene.value?.whereabouts?.following;
    await control(following ? "unfollow" : "follow");
    return following ? "No longer following." : "Following: what you look at is recorded.";
  },
  next_mark: nextMark,
  scan,
});

/** The image under examination, and what the cell commands do to it. */

import { batch, signal } from "@preact/signals";
import {
  type Api,
  api,
  type Box,
  getCase,
  imageUrl,
  isGone,
  isOutage,
  take,
  uploadImage,
} from "../api";
import { counted } from "../format";
import { handle } from "../shell/commands";
import { showDialog } from "../shell/dialogs";
import { onErasure } from "../shell/erasures";
import { notice, tell } from "../shell/notices";
import { go } from "../shell/route";
import { CellRecord } from "./CellRecord";

export type Attribute = NonNullable<Api["Question"]["attributes"]>[number];
const VOTERS = 7;
const MOST_MATCHES = 200;
const LARGEST_PAGE = 8;

export const image = signal<Api["WorkingImage"] | null>(null);
export const pick = signal<Api["Pick-Input"]>({});
export const outlines = signal<Api["Outlined"][]>([]);
export const answer = signal<Api["Answer"] | null>(null);
export const busy = signal(false);
export const libraries = signal<Api["Library"][] | null>(null);
export const options = signal({
  library: "",
  attributes: [] as Attribute[],
  exclude_own_case: false,
});
export const paging = signal({ size: 8, start: 0 });
export const matches = signal<Api["Match"][]>([]);
export const asSaved = signal<Api["SavedResult"] | null>(null);
let round = 0;

export function question(): Api["Question"] {
  if (!image.value) throw new Error("Open an image first.");
  const { image: file, case: accession, pixel_size_um } = image.value;
  return {
    ...options.value,
    library: options.value.library || null,
    image: file,
    case: accession,
    pixel_size_um,
    pick: pick.value,
  };
}

export async function loadLibraries(): Promise<void> {
  const found = await take(api.GET("/api/libraries"));
  libraries.value = found;
  if (!found.some(({ name }) => name === options.value.library))
    options.value = { ...options.value, library: found[0]?.name ?? "" };
}

const ask = (count: number) =>
  take(
    api.POST("/api/cells/examine", {
      body: { ...question(), further: Math.max(count - VOTERS, 0) },
    }),
  );

const matchesOf = (found: Api["Answer"] | null) => [
  ...(found?.result?.matches ?? []),
  ...(found?.result?.further_matches ?? []),
];

/** Only the last question's answer is shown, and never an earlier one's while it is on its way. */
export async function examine(): Promise<string> {
  const mine = ++round;
  notice.value = null;
  busy.value = true;
  try {
    const found = await ask(LARGEST_PAGE);
    if (mine === round) show(found);
    if (!found.result)
      return found.cell ? "Measured. There is no library to search." : "No cell was found.";
    const { suggestion, explanation } = found.result;
    return suggestion ? `Suggested class: ${suggestion}.` : `No decision. ${explanation}`;
  } catch (error) {
    if (mine === round) show(null);
    throw error;
  } finally {
    if (mine === round) busy.value = false;
  }
}

function show(found: Api["Answer"] | null): void {
  batch(() => {
    answer.value = found;
    matches.value = matchesOf(found);
    paging.value = { ...paging.value, start: 0 };
  });
}

export async function segment(): Promise<string> {
  const [body, shown] = [question(), image.value?.image];
  const found = await take(api.POST("/api/cells/segment", { body }));
  if (image.value?.image === shown) outlines.value = found;
  return `Segmentation completed: ${counted(found.length, "cell")}.`;
}

export function choose(chosen: Api["Pick-Input"]): Promise<string> {
  pick.value = chosen;
  asSaved.value = null;
  return examine();
}

export async function openImage(
  opened: Api["WorkingImage"],
  chosen: Api["Pick-Input"] = {},
): Promise<string> {
  batch(() => {
    image.value = opened;
    outlines.value = [];
    show(null);
  });
  go("cells");
  if (!libraries.value) await loadLibraries();
  return (await Promise.all([choose(chosen), segment()]))[0];
}

/** An image from a file belongs to no case until someone says so. */
export const openFile = async (file: File | undefined) =>
  file && openImage(await uploadImage(file));

export async function openSaved(saved: Api["SavedResult"]): Promise<void> {
  const picture = Object.assign(new Image(), { src: imageUrl(saved.image.file) });
  await picture.decode();
  if (saved.result) options.value = { ...options.value, library: saved.result.library };
  await loadLibraries();
  await openImage({ ...saved, width: picture.width, height: picture.height }, saved.pick);
  asSaved.value = saved;
}

export async function save(number?: number): Promise<string> {
  const saved = await take(api.POST("/api/results", { body: { ...question(), number } }));
  return `Image ${saved.number} saved${saved.case ? ` to case ${saved.case}` : ""}.`;
}

async function turnTo(start: number, size = paging.value.size): Promise<undefined> {
  if (!answer.value?.result) throw new Error("Search the database first.");
  const [mine, count] = [round, Math.min(start + size, MOST_MATCHES)];
  if (count > matches.value.length && matches.value.length) {
    const more = await ask(count);
    if (mine !== round) return;
    matches.value = matchesOf(more);
  }
  if (start >= 0 && start < matches.value.length) paging.value = { start, size };
}

async function isErased({ image: { file }, case: accession }: Api["WorkingImage"]) {
  if (accession && (await isGone(getCase(accession)))) return true;
  const params = { path: { file }, query: { box: [0, 0, 1, 1] as Box } };
  return isGone(api.GET("/api/images/{file}", { params, parseAs: "blob" }));
}

function closeImage(): void {
  round++;
  batch(() => {
    image.value = asSaved.value = null;
    outlines.value = [];
    busy.value = false;
    show(null);
  });
}

onErasure(async () => {
  const held = image.value;
  if (held && (await isErased(held)) && image.value === held) {
    closeImage();
    tell("The image under Cells has been erased with its case.");
  }
  if (libraries.value) await loadLibraries();
  if (busy.value) throw new Error("The answer that is on its way may be from before the erasure.");
  if (!matches.value.length) return;
  const mine = round;
  const found = await ask(Math.max(matches.value.length, LARGEST_PAGE)).catch((error) => {
    if (isOutage(error)) throw error;
    return null;
  });
  if (mine !== round) return;
  const place = paging.value;
  show(found);
  if (place.start < matches.value.length) paging.value = place;
});

export const onScreen = () =>
  matches.value.slice(paging.value.start, paging.value.start + paging.value.size);

export function showRecord(match: Api["Match"] | undefined, missing: string): string {
  if (!match) throw new Error(missing);
  showDialog(
    match.label,
    <CellRecord cell={match} library={answer.value?.result?.library ?? ""} />,
  );
  return `${match.label}${match.case ? `, case ${match.case}` : ""}.`;
}

handle({
  open_image: async (number) => {
    const saved = (await take(api.GET("/api/results"))).find((one) => one.number === number);
    if (!saved) throw new Error(`You have saved no image ${number}.`);
    await openSaved(saved);
    return `Image ${number} opened.`;
  },
  save_image: save,
  segment,
  search: examine,
  show_retrievals: (size) => turnTo(0, size),
  first_retrievals: () => turnTo(0),
  next_retrievals: () => turnTo(paging.value.start + paging.value.size),
  previous_retrievals: () => turnTo(Math.max(paging.value.start - paging.value.size, 0)),
  show_video: () =>
    showRecord(
      onScreen().find(({ videos }) => videos.length),
      "None of these cells has a video.",
    ),
  clinical_data: (number) => showRecord(onScreen()[number - 1], `There is no retrieval ${number}.`),
});

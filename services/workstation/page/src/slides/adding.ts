/** Loading and uploading slides, and the addresses of their pictures. */

import { type Api, api, type Point, refusal, takeIfThere } from "../api";
import { ask } from "../shell/dialogs";
import { complain, finish, show, tell } from "../shell/notices";
import { currentCase } from "../shell/route";
import { useLoad } from "../shell/widgets";

export const TILE_SIDE = 512;

/** Null once it has been removed. */
export const useSlide = (slide_id: string) =>
  useLoad(
    () => takeIfThere(api.GET("/api/slides/{slide_id}", { params: { path: { slide_id } } })),
    slide_id,
  );

export const halvingsToFit = ({ width, height }: Api["Slide"], side: number) =>
  Math.max(Math.ceil(Math.log2(Math.max(width, height) / side)), 0);

export const tileUrl = (slide: Api["Slide"], halvings: number, column: number, row: number) =>
  `/api/slides/${slide.id}/tiles/${halvings}/${column}/${row}`;

export const thumbnailUrl = (slide: Api["Slide"]) =>
  tileUrl(slide, halvingsToFit(slide, TILE_SIDE), 0, 0);

/** Where a field's corners lie on the slide. */
export function cornersOf(matrix: number[][], [width, height]: Point): Point[] {
  const [a = 0, b = 0, c = 0, d = 0, e = 0, f = 0] = matrix.flat();
  const corners: Point[] = [
    [0, 0],
    [width, 0],
    [width, height],
    [0, height],
  ];
  return corners.map(([x, y]) => [a * x + b * y + c, d * x + e * y + f]);
}

export function addSlide(file: File | undefined, added: (slide: Api["Slide"]) => void): void {
  if (!file) return;
  ask({
    title: `Add ${file.name}`,
    action: "Upload",
    fields: {
      name: { label: "Name", value: file.name.replace(/\.[^.]*$/, "") },
      case: { label: "Case", value: currentCase.value, optional: true },
      pixel_size_um: {
        label: "Micrometres a pixel, if the file does not say",
        kind: "number",
        optional: true,
      },
    },
    submit: (values) => {
      const given = Object.entries({ ...values, file_name: file.name.slice(-200) }).filter(
        ([, value]) => value,
      );
      upload(file, new URLSearchParams(given))
        .then(finish<Api["Slide"]>)
        .then((slide) => {
          tell(`${slide.name} is mapped.`);
          added(slide);
        }, complain);
    },
  });
}

/** Not fetch, which tells nothing of an upload's progress. */
function upload(file: File, query: URLSearchParams): Promise<Api["Activity"]> {
  const [request, id, title] = [
    new XMLHttpRequest(),
    `upload-${Date.now()}`,
    `Upload ${file.name}`,
  ];
  const report = (done: number) => {
    const progress = { title, done, total: file.size, job: null, waiting_for: null };
    show(
      id,
      { id, title, state: "running", progress, prompt: null, error: null, result: null },
      () => request.abort(),
    );
  };
  return new Promise((resolve, reject) => {
    request.upload.onprogress = ({ loaded }) => report(loaded);
    request.onloadend = () => {
      show(id);
      if (request.status === 200) resolve(request.response);
      else
        reject(
          request.status
            ? refusal(request.status, request.response)
            : new Error("The upload did not finish."),
        );
    };
    request.responseType = "json";
    request.open("POST", `/api/slides?${query}`);
    request.send(file);
    report(0);
  });
}

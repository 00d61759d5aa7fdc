/** All that a library knows of one cell. */

import { useEffect, useRef } from "preact/hooks";
import { type Api, api, imageUrl, take } from "../api";
import { closeDialog } from "../shell/dialogs";
import { link } from "../shell/route";
import { Facts, useLoad } from "../shell/widgets";

/** For a dialog that shows a library's cells, which it cannot ask for again one by one. */
export function useCloseOnErasureFrom(library: string): void {
  const { data } = useLoad(() => take(api.GET("/api/libraries")), "");
  const size = data && (data.find(({ name }) => name === library)?.size ?? 0);
  const first = useRef(size);
  first.current ??= size;
  useEffect(() => void (size !== first.current && closeDialog()), [size]);
}

export function CellRecord({
  cell,
  library,
}: {
  cell: Api["Match"] | Api["LibraryCell"];
  library: string;
}) {
  useCloseOnErasureFrom(library);
  const apart = "attribute_distances" in cell ? Object.entries(cell.attribute_distances) : [];
  const origin = "origin" in cell ? cell.origin : null;
  const whose = new URLSearchParams({ library, cell: cell.id });
  return (
    <div class="record">
      <img src={imageUrl(cell.image.file, cell.box)} alt={cell.label} />
      <div>
        <Facts
          rows={[
            ["Case", cell.case ?? "not recorded"],
            ["Established by", cell.truth ?? "not recorded"],
            [
              "Learned from",
              origin && (
                <a key="report" href={link("review", origin.screen)} onClick={closeDialog}>
                  report {origin.report} of screen {origin.screen}
                </a>
              ),
            ],
            ...Object.entries(cell.clinical),
            ["Image", cell.image.name],
            ...apart.map(([name, distance]): [string, string] => [
              `Apart in ${name}`,
              distance.toFixed(2),
            ]),
          ]}
        />
        {!!apart.length && (
          <p class="muted">
            0 is the same; 1 is as far apart as two of the library's cells usually are.
          </p>
        )}
        {cell.videos.map((clip) => (
          <video
            key={clip.file}
            src={`/api/videos/${clip.file}?${whose}`}
            title={clip.name}
            controls
            autoplay
            muted
            loop
          />
        ))}
      </div>
    </div>
  );
}

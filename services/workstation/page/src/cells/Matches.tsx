/** The retrievals, all at one magnification, since size is part of the likeness. */

import { useState } from "preact/hooks";
import { type Api, imageUrl } from "../api";
import { CommandButton } from "../shell/commands";
import { attempt } from "../shell/notices";
import { answer, busy, image, matches, onScreen, paging, showRecord } from "./state";

type Shown = Api["Match"] | Api["MeasuredCell"];

export function Matches() {
  const [zoom, setZoom] = useState(1);
  const { start, size } = paging.value;
  const voters = answer.value?.result?.matches ?? [];
  if (!matches.value.length) return null;
  const cell = answer.value?.cell;
  const libraryUm = voters[0]?.pixel_size_um;
  const assumedUm = (one: Shown) => one === cell && answer.value?.result?.assumed_pixel_size_um;
  const pixelSize = (one: Shown) =>
    libraryUm ? one.pixel_size_um || assumedUm(one) || libraryUm : 1;
  const extent = (one: Shown) => {
    const [x0, y0, x1, y1] = one.box ?? [0, 0, 0, 0];
    return Math.max(x1 - x0, y1 - y0) * pixelSize(one);
  };
  const side = (1.3 * Math.max(...[...voters, ...(cell ? [cell] : [])].map(extent))) / zoom;
  return (
    <section class={busy.value ? "matches stale" : "matches"} aria-label="Retrievals">
      <div class="toolbar">
        <h3>
          Retrievals {start + 1}–{start + onScreen().length}
        </h3>
        <div class="choices">
          {[2, 4, 8].map((count) => (
            <CommandButton key={count} id="show_retrievals" number={count} pressed={count === size}>
              {count}
            </CommandButton>
          ))}
        </div>
        <input
          type="range"
          aria-label="Zoom the retrievals"
          min="0.5"
          max="3"
          step="0.25"
          value={zoom}
          onInput={(event) => setZoom(event.currentTarget.valueAsNumber)}
        />
        <span class="grow" />
        <CommandButton id="first_retrievals" disabled={!start} />
        <CommandButton id="previous_retrievals" disabled={!start} />
        <CommandButton id="next_retrievals" />
      </div>
      <ol style={{ "--count": size + 1 }}>
        {cell && image.value && (
          <li class="tile query">
            <img src={imageUrl(image.value.image.file, cell.box, side / pixelSize(cell))} alt="" />
            <b>this cell</b>
          </li>
        )}
        {onScreen().map((match, index) => (
          <li key={match.id}>
            <button
              type="button"
              class="tile"
              onClick={attempt(() => showRecord(match, ""))}
              title="Clinical data and video"
            >
              <img src={imageUrl(match.image.file, match.box, side / pixelSize(match))} alt="" />
              <b>{match.label}</b>
              <small>
                {index + 1} · {match.distance.toFixed(2)}
                {start + index >= voters.length && " · no vote"}
                {!!match.videos.length && " · video"}
              </small>
            </button>
          </li>
        ))}
      </ol>
    </section>
  );
}

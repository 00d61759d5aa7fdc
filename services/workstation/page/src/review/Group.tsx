/** Undecided cells that look alike, to be named at once but for the odd ones. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Api } from "../api";
import { counted } from "../format";
import { Button } from "../shell/widgets";

type Cell = Api["ScreenedCell"];

interface Props {
  number: number;
  cells: Cell[];
  editable: boolean;
  tile: (cell: Cell) => ComponentChildren;
  onName: (ids: string[]) => unknown;
  onReject: (ids: string[]) => unknown;
}

export function Group({ number, cells, editable, tile, onName, onReject }: Props) {
  const [odd, setOdd] = useState<ReadonlySet<string>>(new Set());
  const ids = cells.map(({ id }) => id).filter((id) => !odd.has(id));
  const leftOut = cells.length - ids.length;
  const toggle = (id: string) =>
    setOdd(new Set(odd.has(id) ? [...odd].filter((other) => other !== id) : [...odd, id]));
  return (
    <section class="group" aria-label={`Group ${number}`}>
      <header>
        <h4>
          Group {number}{" "}
          <span class="muted">
            {counted(ids.length, "cell")}
            {!!leftOut && `, and ${leftOut} left out`}
          </span>
        </h4>
        {editable && (
          <>
            <Button onClick={() => onName(ids)} disabled={!ids.length}>
              Name this group…
            </Button>
            <Button onClick={() => onReject(ids)} disabled={!ids.length}>
              Reject this group
            </Button>
          </>
        )}
      </header>
      {cells.some(isClump) && (
        <p class="warn">
          These could not be split. Choose one and add each of its cells as a missed cell; then
          reject it.
        </p>
      )}
      <div class={cells.some(isClump) ? "gallery large" : "gallery"}>
        {cells.map((cell) => (
          <div key={cell.id} class={odd.has(cell.id) ? "member odd" : "member"}>
            {tile(cell)}
            {editable && cells.length > 1 && (
              <label title="Untick to leave this cell out of the group">
                <input
                  type="checkbox"
                  aria-label="In the group"
                  checked={!odd.has(cell.id)}
                  onChange={() => toggle(cell.id)}
                />
              </label>
            )}
          </div>
        ))}
      </div>
    </section>
  );
}

export const isClump = ({ suggestion }: Cell) => suggestion?.reason === "clump";

/** Cells by the number of their group, in their order. Those of an old screen have none. */
export function byGroup(cells: Cell[]): [number | null, Cell[]][] {
  const groups = new Map<number | null, Cell[]>();
  for (const cell of cells) {
    if (!groups.has(cell.group)) groups.set(cell.group, []);
    groups.get(cell.group)?.push(cell);
  }
  return [...groups];
}

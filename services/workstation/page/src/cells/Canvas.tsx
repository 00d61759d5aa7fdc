/** The image with its outlines: pick a cell, drag a region, or move spline handles. */

import { useRef, useState } from "preact/hooks";
import { type Api, type Box, imageUrl, type Point } from "../api";
import { attempt } from "../shell/notices";
import { answer, choose, outlines, pick, segment } from "./state";

export type Handles = Point[][]; // the cell's ring, then the nucleus's
const CLICK_PX = 4;
const path = (rings: Point[][]) => rings.map((ring) => `M${ring.join("L")}Z`).join("");

interface Props {
  image: Api["WorkingImage"];
  handles: Handles | null;
  setHandles: (handles: Handles) => void;
}

export function Canvas({ image, handles, setHandles }: Props) {
  const svg = useRef<SVGSVGElement>(null);
  const [zoomed, setZoomed] = useState<Box | null>(null);
  const [drag, setDrag] = useState<{ from: Point; to: Point; handle?: [number, number] } | null>(
    null,
  );
  const chosen = answer.value?.outline;
  const editing = useRef<Box | null>(null);
  editing.current = handles ? (editing.current ?? around(handles.flat())) : null;
  const view = editing.current ?? zoomed ?? [0, 0, image.width, image.height];
  const unit = Math.max(
    view[2] / (svg.current?.clientWidth || 800),
    view[3] / (svg.current?.clientHeight || 500),
  );

  function placeOf(event: MouseEvent): Point {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      svg.current?.getScreenCTM()?.inverse(),
    );
    return [Math.max(0, Math.min(x, image.width)), Math.max(0, Math.min(y, image.height))];
  }

  function correct(next: Handles, ring: number) {
    setHandles(next);
    const drawn = !chosen || ring === 0 ? { cell: next[0] } : {};
    const nucleus = !chosen || ring > 0 ? { nucleus: next.slice(1) } : {};
    return choose({ ...pick.value, contour: { ...pick.value.contour, ...drawn, ...nucleus } });
  }

  const edited = (ring: number, change: (points: Point[]) => Point[]) =>
    (handles ?? []).map((points, index) => (index === ring ? change(points) : points));
  const dragged = () =>
    drag?.handle
      ? edited(drag.handle[0], (points) => points.with(drag.handle?.[1] ?? 0, drag.to))
      : handles;

  function press(event: PointerEvent) {
    const handle = (event.target as SVGElement).dataset.handle?.split(",").map(Number) as
      | [number, number]
      | undefined;
    if (event.button || (handles && !handle)) return;
    svg.current?.setPointerCapture(event.pointerId);
    setDrag({ from: placeOf(event), to: placeOf(event), handle });
  }

  const release = attempt(async (event: PointerEvent) => {
    if (!drag) return;
    const [from, to] = [drag.from, placeOf(event)];
    const moved = Math.hypot(to[0] - from[0], to[1] - from[1]) > CLICK_PX * unit;
    setDrag(null);
    if (drag.handle) {
      const [ring, index] = drag.handle;
      if (event.altKey)
        return correct(
          edited(ring, (points) => (points.length > 3 ? points.toSpliced(index, 1) : points)),
          ring,
        );
      return (
        moved &&
        correct(
          edited(ring, (points) => points.with(index, to)),
          ring,
        )
      );
    }
    if (!moved) return choose({ region: pick.value.region, at: to });
    await Promise.all([choose({ region: boxOf(from, to) }), segment()]);
  });

  const addHandle = attempt((event: MouseEvent) => {
    const place = placeOf(event);
    const detour = (a: Point, b: Point) => distance(a, place) + distance(place, b) - distance(a, b);
    const gaps = (handles ?? []).flatMap((points, ring) =>
      points.map((point, index) => ({
        ring,
        index,
        cost: detour(point, points[(index + 1) % points.length] ?? point),
      })),
    );
    const [best] = gaps.sort((a, b) => a.cost - b.cost);
    return (
      best &&
      correct(
        edited(best.ring, (points) => points.toSpliced(best.index + 1, 0, place)),
        best.ring,
      )
    );
  });

  function zoom(event: WheelEvent) {
    event.preventDefault();
    const [[x, y], factor] = [placeOf(event), event.deltaY < 0 ? 0.8 : 1.25];
    const next: Box = [
      x + (view[0] - x) * factor,
      y + (view[1] - y) * factor,
      view[2] * factor,
      view[3] * factor,
    ];
    if (!handles && next[2] > 24) setZoomed(next[2] < image.width ? next : null);
  }

  const region = drag && !drag.handle ? boxOf(drag.from, drag.to) : pick.value.region;
  return (
    <div class="picture">
      <svg
        ref={svg}
        class="aim"
        viewBox={view.join(" ")}
        aria-label="The image and its cells"
        onPointerDown={press}
        onPointerMove={(event) => drag && setDrag({ ...drag, to: placeOf(event) })}
        onPointerUp={release}
        onDblClick={addHandle}
        onWheel={zoom}
      >
        <image href={imageUrl(image.image.file)} width={image.width} height={image.height} />
        {!handles &&
          outlines.value.map((one) => (
            <path
              key={`${one.box}`}
              class={one.cut_off ? "outline cut" : "outline"}
              d={path(one.cell)}
            />
          ))}
        {chosen && <path class="chosen cell" d={path(chosen.cell)} />}
        {chosen && <path class="chosen nucleus" d={path(chosen.nucleus)} />}
        {region && (
          <rect
            class="region"
            x={region[0]}
            y={region[1]}
            width={region[2] - region[0]}
            height={region[3] - region[1]}
          />
        )}
        {dragged()?.map((points, ring) =>
          points.map(([x, y], index) => (
            <circle
              key={`${ring},${index}`}
              class={ring ? "handle nucleus" : "handle cell"}
              data-handle={`${ring},${index}`}
              cx={x}
              cy={y}
              r={6 * unit}
            />
          )),
        )}
      </svg>
      <p class="hint">
        {handles
          ? "Drag a handle. Double-click adds one; Alt-click removes one."
          : "Click a cell. Drag for a region. Scroll to zoom."}
      </p>
    </div>
  );
}

const distance = (a: Point, b: Point) => Math.hypot(a[0] - b[0], a[1] - b[1]);

const boxOf = (a: Point, b: Point): Box => [
  Math.floor(Math.min(a[0], b[0])),
  Math.floor(Math.min(a[1], b[1])),
  Math.ceil(Math.max(a[0], b[0])),
  Math.ceil(Math.max(a[1], b[1])),
];

/** A view box with room round the points. */
function around(points: Point[]): Box {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) - x, Math.max(...ys) - y];
  return [x - width / 3, y - height / 3, (5 * width) / 3, (5 * height) / 3];
}

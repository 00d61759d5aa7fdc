/** Deep zoom with a scale bar, figures, and the tools that draw them. */

import OpenSeadragon from "openseadragon";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Api, Box, Point } from "../api";
import { length } from "../format";
import { useKeys } from "../shell/widgets";
import { halvingsToFit, TILE_SIDE, tileUrl } from "./adding";
import { type Camera, draw, hit, placed, type Shape } from "./overlay";

export type Tool = "pan" | "point" | "box" | "polygon";
export type Drawn = Pick<Api["Drawn"], "point" | "box" | "polygon">;

interface Props {
  slide: Api["Slide"];
  shapes: Shape[];
  tool: Tool;
  /** Flown to whenever it is a new array. */
  goal?: Box;
  onDraw: (drawn: Drawn) => void;
  onSelect?: (id: string | undefined) => void;
}

const HINTS = {
  pan: "",
  point: "Click the place.",
  box: "Drag a box.",
  polygon: "Click each corner, then the first again or Enter.",
};
const LONGEST_BAR_PX = 160;
const CLOSES_WITHIN_PX = 10;
const NEAREST_VIEW_PX = 500;

export function Viewer(props: Props) {
  const { slide, tool, goal } = props;
  const [host, canvas] = [useRef<HTMLDivElement>(null), useRef<HTMLCanvasElement>(null)];
  const [viewer, setViewer] = useState<OpenSeadragon.Viewer>();
  const [scale, setScale] = useState(0);
  const [trouble, setTrouble] = useState(false);
  const shapes = useMemo(() => props.shapes.map(placed), [props.shapes]);
  const sketch = useRef<Point[]>([]);
  const now = useRef({ ...props, shapes });
  now.current = { ...props, shapes };

  function camera(viewer: OpenSeadragon.Viewer): Camera {
    const { x, y, width } = viewer.viewport.getBounds(true);
    return {
      x: x * slide.width,
      y: y * slide.width,
      scale: viewer.container.clientWidth / (width * slide.width),
    };
  }

  function repaint(viewer: OpenSeadragon.Viewer) {
    const [pen, { clientWidth, clientHeight }] = [
      canvas.current?.getContext("2d"),
      viewer.container,
    ];
    if (!pen) return;
    const size = {
      width: Math.round(clientWidth * devicePixelRatio),
      height: Math.round(clientHeight * devicePixelRatio),
    };
    if (pen.canvas.width !== size.width || pen.canvas.height !== size.height)
      Object.assign(pen.canvas, size);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    const kind = now.current.tool === "box" ? "box" : "line";
    const draft = sketch.current.length
      ? [placed({ id: "", figure: { kind, points: sketch.current }, colour: "#fff" })]
      : [];
    draw(
      pen,
      draft.length ? [...now.current.shapes, ...draft] : now.current.shapes,
      camera(viewer),
      [clientWidth, clientHeight],
    );
    setScale(+camera(viewer).scale.toPrecision(3));
  }

  function conclude(drawn: Drawn) {
    sketch.current = [];
    now.current.onDraw(drawn);
  }

  function listen(viewer: OpenSeadragon.Viewer) {
    const placeOf = ({ position }: { position: OpenSeadragon.Point }): Point => {
      const { x, y, scale } = camera(viewer);
      return [x + position.x / scale, y + position.y / scale];
    };
    viewer.addHandler("canvas-click", (event) => {
      if (!event.quick) return;
      const [place, { tool, shapes, onSelect }, { scale }] = [
        placeOf(event),
        now.current,
        camera(viewer),
      ];
      const [x = Number.NaN, y = 0] = sketch.current[0] ?? [];
      const closes =
        sketch.current.length > 2 &&
        Math.hypot(place[0] - x, place[1] - y) * scale < CLOSES_WITHIN_PX;
      if (tool === "pan") onSelect?.(hit(shapes, place, scale)?.id);
      else if (tool === "point") conclude({ point: place });
      else if (tool === "polygon" && closes) conclude({ polygon: sketch.current });
      else if (tool === "polygon") sketch.current.push(place);
      repaint(viewer);
    });
    viewer.addHandler("canvas-press", (event) => {
      if (now.current.tool === "box") sketch.current = [placeOf(event)];
    });
    viewer.addHandler("canvas-drag", (event) => {
      const [first, [x, y]] = [sketch.current[0], placeOf(event)];
      if (now.current.tool !== "box" || !first) return;
      event.preventDefaultAction = true;
      sketch.current = [first, [x, first[1]], [x, y], [first[0], y]];
      repaint(viewer);
    });
    viewer.addHandler("canvas-release", () => {
      const [first, , opposite] = sketch.current;
      if (now.current.tool === "box" && first && opposite)
        conclude({ box: [...first, ...opposite] });
    });
    // Its own letters would turn and flip the slide under the figures.
    viewer.addHandler("canvas-key", (event) => {
      event.preventDefaultAction = /^[a-z]$/i.test((event.originalEvent as KeyboardEvent).key);
    });
    viewer.addHandler("update-viewport", () => repaint(viewer));
    viewer.addHandler("tile-load-failed", () => setTrouble(true));
    viewer.addHandler("open", () => setViewer(viewer));
  }

  useEffect(() => {
    const maxLevel = halvingsToFit(slide, 1);
    const opened = OpenSeadragon({
      element: host.current ?? undefined,
      drawer: "canvas",
      showNavigationControl: false,
      maxZoomPixelRatio: 4,
      animationTime: 0.35,
      imageLoaderLimit: 4, // leaves the browser a connection for Stop
      gestureSettingsMouse: { clickToZoom: false },
      tileSources: {
        width: slide.width,
        height: slide.height,
        tileSize: TILE_SIDE,
        minLevel: maxLevel - halvingsToFit(slide, TILE_SIDE),
        maxLevel,
        getTileUrl: (level: number, column: number, row: number) =>
          tileUrl(slide, maxLevel - level, column, row),
      },
    });
    listen(opened);
    return () => opened.destroy();
  }, [slide.id]);

  // At once, or it would clear a figure that was begun straight after choosing the tool.
  useLayoutEffect(() => {
    sketch.current = [];
  }, [tool]);
  useEffect(() => viewer && repaint(viewer), [viewer, shapes, tool]);
  useEffect(() => {
    if (!viewer || !goal) return;
    const side =
      Math.max(2 * (goal[2] - goal[0]), 2 * (goal[3] - goal[1]), NEAREST_VIEW_PX) / slide.width;
    const [x, y] = [(goal[0] + goal[2]) / 2 / slide.width, (goal[1] + goal[3]) / 2 / slide.width];
    viewer.viewport.fitBounds(new OpenSeadragon.Rect(x - side / 2, y - side / 2, side, side));
  }, [viewer, goal]);
  useKeys((event) => {
    if (event.key !== "Enter" || tool !== "polygon" || sketch.current.length < 3) return;
    event.preventDefault();
    conclude({ polygon: sketch.current });
  });

  return (
    <div class={tool === "pan" ? "picture" : "picture aim"}>
      <div ref={host} class="deep-zoom" />
      <canvas ref={canvas} class="overlay" />
      {!!scale && (
        <ScaleBar perPixel={(slide.pixel_size_um ?? 1) / scale} known={!!slide.pixel_size_um} />
      )}
      {(trouble || HINTS[tool]) && (
        <p class="hint">{trouble ? "Some of the slide could not be loaded." : HINTS[tool]}</p>
      )}
    </div>
  );
}

function ScaleBar({ perPixel, known }: { perPixel: number; known: boolean }) {
  const most = LONGEST_BAR_PX * perPixel;
  const decade = 10 ** Math.floor(Math.log10(most));
  const round = decade * ([5, 2].find((times) => times * decade <= most) ?? 1);
  return (
    <div class="scale" style={{ width: `${round / perPixel}px` }}>
      {known ? length(round) : `${round} px`}
    </div>
  );
}

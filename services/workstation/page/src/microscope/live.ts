/** The socket to the microscope. It stays open in every view, since it holds the controls. */

import { signal } from "@preact/signals";
import { type Api, leave, type Point } from "../api";

const SIGNED_OUT = 4401;
const RECONNECT_MS = 1500;

/** Null while the server cannot be reached. */
export const scene = signal<Api["Scene"] | null>(null);
let socket: WebSocket | undefined;
let screen: ((frame: ImageBitmap) => void) | undefined;

function send(message: { seen?: true; watching?: boolean; pointer?: Point | null }): void {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
}

const announce = () => send({ watching: !!screen && !document.hidden });
document.addEventListener("visibilitychange", announce);

export function connect(): void {
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/microscope/live`);
  socket.onopen = announce;
  socket.onmessage = async ({ data }) => {
    if (typeof data === "string") {
      scene.value = JSON.parse(data);
      return;
    }
    const frame = await createImageBitmap(data);
    screen?.(frame);
    frame.close();
    send({ seen: true });
  };
  socket.onclose = ({ code }) => {
    scene.value = null;
    if (code === SIGNED_OUT) leave();
    else setTimeout(connect, RECONNECT_MS);
  };
}

/** Returns the function that ends the watching. */
export function watch(draw: (frame: ImageBitmap) => void): () => void {
  screen = draw;
  announce();
  return () => {
    screen = undefined;
    announce();
  };
}

export const point = (pointer: Point | null) => send({ pointer });

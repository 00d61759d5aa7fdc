/** Push to talk: the microphone is heard only while the key or the button is held. */

import { signal } from "@preact/signals";
import { type Api, api, RAW, take } from "../api";
import { commands, perform } from "./commands";
import { attempt, tell } from "./notices";
import { route } from "./route";

const SAMPLE_RATE = 16_000;
const LONGEST_MS = 8000;
const TAIL_MS = 200; // people let go on the last syllable

export const TALK_KEY = "F2";
export const voice = signal<"idle" | "opening" | "listening" | "thinking">("idle");
let release: (() => void) | undefined;

export const startTalking = attempt(async () => {
  if (voice.value !== "idle") return;
  if (!navigator.mediaDevices) {
    throw new Error(
      "The browser gives the microphone only to HTTPS or localhost. Type the command instead.",
    );
  }
  const heard = await hear().finally(() => {
    voice.value = "idle";
  });
  if (!heard) return tell("No command was heard. Hold the button for as long as you speak.");
  const { command, sure } = heard;
  // A misheard word must not move a microscope that the user is not looking at.
  const moves = commands.value.find(({ id }) => id === command.id)?.view === "microscope";
  if (moves && route.value.view !== "microscope") {
    return tell(`Heard “${command.phrase}”, which is obeyed only in the Microscope view.`);
  }
  // A needless stop does no harm.
  if (sure || command.id === "stop") return obey(command);
  tell(`Did you say “${command.phrase}”?`, { title: "Yes", accept: () => obey(command) });
  await speak(`Did you say ${command.phrase}?`);
});

async function obey({ id, number, phrase }: Api["Parsed"]): Promise<void> {
  tell(`Heard “${phrase}”.`);
  const feedback = await perform(id, number).catch((error: Error) => {
    speak(error.message);
    throw error;
  });
  if (feedback) await speak(feedback);
}

async function hear(): Promise<Api["Heard"] | null> {
  voice.value = "opening";
  const sound = await record(
    new Promise((resolve) => {
      release = resolve;
      setTimeout(resolve, LONGEST_MS);
    }),
  );
  if (!sound?.size) return null;
  voice.value = "thinking";
  const body = (await toWav(sound)) as unknown as string;
  return take(api.POST("/api/voice/hear", { ...RAW, body }));
}

export const stopTalking = () => release?.();

/** Nothing if the user let go before the microphone was open. */
async function record(released: Promise<void>): Promise<Blob | undefined> {
  const audio = { noiseSuppression: false, echoCancellation: false, autoGainControl: false };
  const opening = navigator.mediaDevices.getUserMedia({ audio });
  const shut = (stream: MediaStream) => {
    for (const track of stream.getTracks()) track.stop();
  };
  const stream = await Promise.race([opening, released]).catch(() => {
    throw new Error("The microphone is missing, or the browser was not allowed to use it.");
  });
  if (!stream) return void opening.then(shut, () => {});
  const recorder = new MediaRecorder(stream, { audioBitsPerSecond: 128_000 });
  const recorded = new Promise<Blob>((resolve) => {
    recorder.ondataavailable = (event) => resolve(event.data);
  });
  recorder.start();
  voice.value = "listening";
  await released;
  await new Promise((resolve) => setTimeout(resolve, TAIL_MS));
  recorder.stop();
  shut(stream);
  return recorded;
}

async function toWav(sound: Blob): Promise<Blob> {
  const decoded = await new OfflineAudioContext(1, 1, SAMPLE_RATE).decodeAudioData(
    await sound.arrayBuffer(),
  );
  const samples = Int16Array.from(
    decoded.getChannelData(0),
    (level) => 32767 * Math.max(-1, Math.min(1, level)),
  );
  const size = samples.byteLength;
  const monoPcm = [16, 0x0001_0001, SAMPLE_RATE, 2 * SAMPLE_RATE, 0x0010_0002];
  return new Blob([
    "RIFF",
    Uint32Array.of(36 + size),
    "WAVEfmt ",
    Uint32Array.from(monoPcm),
    "data",
    Uint32Array.of(size),
    samples,
  ]);
}

/** The words are on the screen too, so a missing voice is no error. */
async function speak(text: string): Promise<void> {
  const { data } = await api.POST("/api/voice/speak", {
    body: { text: text.slice(0, 200) },
    parseAs: "blob",
  });
  if (!data) return;
  const audio = new Audio(URL.createObjectURL(data));
  audio.onended = () => URL.revokeObjectURL(audio.src);
  await audio.play().catch(() => {});
}

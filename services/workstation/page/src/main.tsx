import { render } from "preact";
import { account, api, leave, me, noteTouch, take } from "./api";
import { Shell } from "./shell/Shell";
import { SignIn } from "./shell/SignIn";
import "./style.css";

const CHECK_EVERY_MS = 20_000;

/** Tell the server of keys and clicks, and leave when it, or its silence, says that time is up. */
function watchIdleness(idleMs: number): void {
  let touched = Date.now();
  const touch = () => {
    touched = Date.now();
    noteTouch();
  };
  for (const kind of ["pointerdown", "keydown", "wheel"]) {
    addEventListener(kind, touch, { passive: true });
  }
  setInterval(async () => {
    if (Date.now() - touched > idleMs + CHECK_EVERY_MS) leave();
    const now = await take(api.GET("/auth/me")).catch(() => undefined);
    if (now && !now.account) leave();
  }, CHECK_EVERY_MS);
}

async function start(): Promise<void> {
  let token = location.hash.match(/^#token=(.+)/)?.[1];
  let trouble: string | undefined;
  const fromProvider =
    location.pathname === "/auth/callback" && new URLSearchParams(location.search);
  if (token || fromProvider) history.replaceState(null, "", "/");
  try {
    me.value = await take(api.GET("/auth/me"));
    watchIdleness(1000 * me.value.idle_s);
    if (fromProvider) {
      const querySerializer = () => fromProvider.toString();
      me.value = await take(api.GET("/auth/provider/finish", { querySerializer }));
    } else if (token && !account.value) {
      me.value = await take(api.POST("/auth/invitation", { body: { token } }));
    }
  } catch (error) {
    [token, trouble] = [undefined, (error as Error).message];
  }
  const App = () => (account.value ? <Shell /> : <SignIn token={token} trouble={trouble} />);
  render(<App />, document.body);
}

start();

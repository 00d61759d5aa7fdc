/** The frame around every view: navigation, commands, Stop and the status line. */

import type { ComponentType } from "preact";
import { useEffect } from "preact/hooks";
import { account, api, has, isStaff, leave, me, take } from "../api";
import { Cases } from "../Cases";
import { Cells } from "../cells/Cells";
import { Libraries } from "../cells/Libraries";
import { connect, scene } from "../microscope/live";
import { Microscope } from "../microscope/Microscope";
import { Operations } from "../Operations";
import { Review } from "../review/Review";
import { Slides } from "../slides/Slides";
import { Users } from "../Users";
import { CommandButton, commands, keyName, listenForKeys, performTyped } from "./commands";
import { ask, Dialogs, isDialogOpen, Modal, showDialog } from "./dialogs";
import { watchErasures } from "./erasures";
import { activities, answer, attempt, complain, notice, resumeActivities, tell } from "./notices";
import { go, link, route, type View } from "./route";
import { startTalking, stopTalking, TALK_KEY, voice } from "./voice";
import { Button, useKeys } from "./widgets";

const VIEWS: [View, string, ComponentType, () => boolean][] = [
  ["cases", "Cases", Cases, () => true],
  ["microscope", "Microscope", Microscope, () => true],
  ["cells", "Cells", Cells, isStaff],
  ["slides", "Slides", Slides, () => true],
  ["review", "Review", Review, () => true],
  ["libraries", "Libraries", Libraries, isStaff],
  ["users", "Users", Users, () => has("administrator")],
  ["operations", "Operations", Operations, () => has("administrator")],
];

export function Shell() {
  const views = VIEWS.filter(([, , , allowed]) => allowed());
  const [current, , Content] =
    views.find(([view]) => view === route.value.view) ?? (VIEWS[0] as (typeof VIEWS)[0]);
  const prompted = activities.value.find((activity) => activity.prompt);

  useEffect(() => {
    connect();
    watchErasures();
    listenForKeys().catch(complain);
    if (isStaff() || has("administrator")) resumeActivities().catch(complain);
    addEventListener("keydown", (event) => {
      const view = event.altKey && views[Number(event.code.replace("Digit", "")) - 1];
      if (view) go(view[0]);
      if (event.key === TALK_KEY && !event.repeat && isStaff()) startTalking();
    });
    addEventListener("keyup", (event) => event.key === TALK_KEY && stopTalking());
    addEventListener("blur", stopTalking);
  }, []);
  useKeys((event) => {
    if (event.key === "?") showHelp();
    if (event.key !== "/") return;
    event.preventDefault();
    document.querySelector<HTMLElement>("#command")?.focus();
  });

  return (
    <>
      <header class="bar">
        <img src="/static/icon.svg" alt="Parfocal" />
        <nav>
          {views.map(([view, title], index) => (
            <a
              key={view}
              href={link(view)}
              aria-current={view === current && "page"}
              title={`Alt+${index + 1}`}
            >
              {title}
            </a>
          ))}
        </nav>
        {isStaff() && <CommandBox />}
        {(isStaff() || scene.value?.may_watch) && <CommandButton id="stop" kind="danger" />}
        <Button kind="quiet" onClick={showAccount}>
          <span class="name">{account.value?.name}</span>
        </Button>
      </header>
      <div class="page">
        <main inert={isDialogOpen() || !!prompted}>
          <Content />
        </main>
        <Dialogs />
        {prompted && (
          <Modal title="At the microscope">
            <p>{prompted.prompt}</p>
            <footer>
              <Button onClick={() => answer(prompted, "cancel")}>Cancel</Button>
              <Button kind="primary" onClick={() => answer(prompted, "confirm")}>
                Done
              </Button>
            </footer>
          </Modal>
        )}
      </div>
      <StatusLine />
    </>
  );
}

function CommandBox() {
  const submit = attempt(async (event: SubmitEvent) => {
    event.preventDefault();
    const input = (event.target as HTMLFormElement).elements[0] as HTMLInputElement;
    const text = input.value.trim();
    input.value = "";
    input.blur();
    if (text) await performTyped(text);
  });
  return (
    <form class="command" onSubmit={submit}>
      <input
        id="command"
        list="phrases"
        aria-label="Command"
        placeholder="Command  /"
        autocomplete="off"
      />
      <datalist id="phrases">
        {commands.value.map(({ id, phrase }) => (
          <option key={id} value={phrase.replace(/\{n\}.*/, "")} />
        ))}
      </datalist>
      <button
        type="button"
        class="talk"
        aria-pressed={voice.value === "listening"}
        title={`Hold this, or ${TALK_KEY}, and say a command`}
        onPointerDown={startTalking}
        onPointerUp={stopTalking}
        onPointerLeave={stopTalking}
      >
        {
          { idle: "Talk", opening: "Wait…", listening: "Listening", thinking: "Hearing…" }[
            voice.value
          ]
        }
      </button>
    </form>
  );
}

function StatusLine() {
  const { text, bad, offer } = notice.value ?? {};
  useKeys(attempt(({ key, repeat }) => key === "y" && !repeat && offer?.accept()));
  return (
    <footer class={bad ? "status bad" : "status"}>
      <span role={bad ? "alert" : "status"}>{text}</span>
      {offer && (
        <Button kind="primary" onClick={offer.accept} shortcut="Y">
          {offer.title}
        </Button>
      )}
      <span class="grow" />
      {activities.value.map((activity) => (
        <span class="activity" key={activity.id}>
          {activity.title}
          {activity.progress?.waiting_for && ` (waiting for ${activity.progress.waiting_for})`}
          {activity.progress ? (
            <progress
              value={activity.progress.done}
              max={activity.progress.total}
              title={activity.progress.title}
            />
          ) : (
            <progress />
          )}
          <Button kind="quiet" onClick={activity.cancel}>
            Cancel
          </Button>
        </span>
      ))}
      <Button kind="quiet" onClick={showHelp} shortcut="?">
        Commands
      </Button>
    </footer>
  );
}

function showHelp() {
  showDialog(
    "Commands",
    <>
      <p class="muted">
        Press the key, type the phrase after <kbd>/</kbd>, or say it while holding{" "}
        <kbd>{TALK_KEY}</kbd>. <kbd>Alt</kbd> and a digit changes the view.
      </p>
      <ul class="phrases">
        {commands.value.map((command) => (
          <li key={command.id}>
            <span>
              {command.phrase.replace("{n}", "…")} {!command.spoken && <small>not by voice</small>}
            </span>
            {command.key && <kbd>{keyName(command.key)}</kbd>}
          </li>
        ))}
      </ul>
    </>,
  );
}

function showAccount() {
  const changePassword = () =>
    ask({
      title: "Change your password",
      action: "Change",
      standalone: true,
      fields: {
        old: { label: "Present password", kind: "password" },
        new: { label: "New password", kind: "password" },
      },
      submit: async (body) => {
        await take(api.POST("/api/password", { body }));
        tell("Your password is changed.");
      },
    });
  showDialog(
    account.value?.name ?? "",
    <>
      <p class="muted">Signed in as {account.value?.roles.join(" and ")}.</p>
      <footer>
        {me.value?.has_password && <Button onClick={changePassword}>Change password</Button>}
        <Button kind="primary" onClick={() => take(api.POST("/auth/sign-out")).then(leave)}>
          Sign out
        </Button>
      </footer>
    </>,
  );
}

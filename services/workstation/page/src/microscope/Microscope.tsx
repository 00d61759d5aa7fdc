import { type Api, account, api, isStaff, take } from "../api";
import { length, sentence } from "../format";
import { CommandButton, perform } from "../shell/commands";
import { ask } from "../shell/dialogs";
import { attempt, tell } from "../shell/notices";
import { link } from "../shell/route";
import { Button, CaseTag, Empty, Section } from "../shell/widgets";
import { calibrate, control, isHolder, markHere, mayDrive } from "./actions";
import { LiveView } from "./LiveView";
import { scene as currentScene } from "./live";
import { Panorama } from "./Panorama";

export function Microscope() {
  const scene = currentScene.value;
  if (!scene) return <div class="empty busy">Connecting…</div>;
  if (!scene.status) return <Shut scene={scene} />;
  const { status } = scene;
  const { slide, fix, following, why_not_counted } = scene.whereabouts ?? {};
  const off = !mayDrive();
  return (
    <div class="split">
      <div class="stage">
        <div class="toolbar">
          {slide && fix ? (
            <>
              <CaseTag accession={slide.case} />
              <a href={link("slides", slide.id)}>{slide.name}</a>
            </>
          ) : (
            <span class="case none">Field not recognised</span>
          )}
          {status.simulated && <span class="tag">simulated microscope</span>}
          {following && fix && why_not_counted && (
            <span class="tag warn">not counted: {why_not_counted}</span>
          )}
          <span class="grow" />
          {isStaff() && (
            <>
              <Button onClick={markHere} disabled={!fix}>
                Mark
              </Button>
              <CommandButton id="transfer" kind="primary" />
            </>
          )}
        </div>
        <LiveView scene={scene} />
      </div>
      <aside>
        <Section
          title="Panorama"
          extra={isStaff() && <CommandButton id="follow" pressed={following} disabled={off} />}
        >
          {slide ? (
            <Panorama key={slide.id} scene={scene} slide={slide} />
          ) : (
            <p class="muted">
              {isStaff()
                ? "It appears when a field matches a mapped slide. Scan this one, or add its scan under Slides."
                : "It appears when the slide is one that is shared with you."}
            </p>
          )}
        </Section>
        {isStaff() && <Controls status={status} off={off} />}
        <People scene={scene} status={status} />
      </aside>
    </div>
  );
}

function Shut({ scene }: { scene: Api["Scene"] }) {
  if (!scene.holder && scene.trouble) {
    return (
      <Empty title="No microscope">
        <p>{sentence(scene.trouble)}</p>
      </Empty>
    );
  }
  return (
    <Empty
      title={scene.holder ? `${scene.holder} is at the microscope` : "Nobody is at the microscope"}
    >
      <p>The picture appears when its user admits you.</p>
      {scene.holder && (
        <Button
          kind="primary"
          onClick={() => control("ask").then(() => tell(`${scene.holder} has been asked.`))}
        >
          Ask to join
        </Button>
      )}
    </Empty>
  );
}

function Controls({ status, off }: { status: Api["Status"]; off: boolean }) {
  const fixed = off || !status.travel_um;
  const unfocusable = off || status.focus_um === null;
  const pixel = status.objectives.find(({ name }) => name === status.objective)?.pixel_size_um;
  const calibrated = (status.objective ?? "") in status.calibration.optics;
  return (
    <Section
      title="Controls"
      extra={
        <span class="muted">
          {status.busy ? `${status.busy}…` : pixel && `${length(pixel)} a pixel`}
        </span>
      }
    >
      <div class="choices">
        {status.objectives.map((lens) => (
          <CommandButton
            key={lens.name}
            id="change_objective"
            number={lens.position}
            pressed={lens.name === status.objective}
            disabled={off}
          >
            {lens.name}
          </CommandButton>
        ))}
      </div>
      <div class="line">
        <span class="label">Stage</span>
        <output class="grow">
          {status.x_um === null
            ? "by hand"
            : `${status.x_um.toFixed(0)}, ${status.y_um?.toFixed(0)} µm`}
        </output>
        {Object.entries({ left: "←", up: "↑", down: "↓", right: "→" }).map(([way, arrow]) => (
          <CommandButton key={way} id={`move_${way}`} disabled={fixed}>
            {arrow}
          </CommandButton>
        ))}
      </div>
      <div class="line">
        <span class="label">Focus</span>
        <output class="grow">
          {status.focus_um === null ? "by hand" : `${status.focus_um.toFixed(1)} µm`}
        </output>
        <CommandButton id="focus_down" disabled={unfocusable}>
          −
        </CommandButton>
        <CommandButton id="focus_up" disabled={unfocusable}>
          +
        </CommandButton>
        <CommandButton id="autofocus" disabled={unfocusable} />
      </div>
      {status.lamp_percent !== null && (
        <div class="line">
          <label class="label" for="lamp">
            Lamp
          </label>
          <input
            id="lamp"
            key={status.lamp_percent}
            class="grow"
            type="range"
            defaultValue={status.lamp_percent}
            disabled={off}
            onChange={attempt((event) => perform("set_light", event.currentTarget.valueAsNumber))}
          />
          <output>{status.lamp_percent.toFixed(0)}%</output>
        </div>
      )}
      <div class="choices">
        <CommandButton id="next_mark" disabled={fixed} />
        <CommandButton id="scan" disabled={fixed} />
        <Button onClick={calibrate} disabled={fixed} kind={calibrated ? undefined : "primary"}>
          Calibrate
        </Button>
      </div>
      {!calibrated && !fixed && (
        <p class="muted">Calibrate on stained tissue before moving by the picture.</p>
      )}
    </Section>
  );
}

function People({ scene, status }: { scene: Api["Scene"]; status: Api["Status"] }) {
  const { holder, watchers, asking } = status.lease;
  const mine = isHolder();
  const others = [...new Set([...asking, ...watchers, ...scene.present])].filter(
    (name) => name !== holder,
  );
  const invite = async () =>
    ask({
      title: "Admit a watcher",
      action: "Admit",
      fields: {
        user: {
          label: "User",
          kind: "choice",
          options: (await take(api.GET("/api/users")))
            .filter(({ name, disabled }) => !disabled && name !== account.value?.name)
            .map(({ name }) => name),
        },
      },
      submit: ({ user }) => control("admit", user),
    });
  return (
    <Section
      title="At the microscope"
      extra={
        mayDrive() && (
          <Button kind="quiet" onClick={invite}>
            Admit…
          </Button>
        )
      }
    >
      <div class="line">
        <span class="grow">
          {mine
            ? "You hold the controls"
            : holder
              ? `${holder} holds the controls`
              : "The controls are free"}
        </span>
        {mine && <Button onClick={() => control("release")}>Release</Button>}
        {isStaff() && !holder && <Button onClick={() => control("take")}>Take</Button>}
        {isStaff() && holder && !mine && (
          <Button
            onClick={() => control("ask")}
            disabled={asking.includes(account.value?.name ?? "")}
          >
            Ask for control
          </Button>
        )}
      </div>
      {holder &&
        others.map((name) => (
          <div class="line" key={name}>
            <span class="grow">
              {name}
              <small class={asking.includes(name) ? "warn" : undefined}>
                {asking.includes(name)
                  ? watchers.includes(name)
                    ? "asks for control"
                    : "asks to join"
                  : scene.present.includes(name) && watchers.includes(name)
                    ? "watching"
                    : "away"}
              </small>
            </span>
            {mine && (
              <>
                <Button
                  onClick={() => control(watchers.includes(name) ? "dismiss" : "admit", name)}
                >
                  {watchers.includes(name) ? "Dismiss" : "Admit"}
                </Button>
                <Button onClick={() => control("hand over", name)}>Hand over</Button>
              </>
            )}
          </div>
        ))}
    </Section>
  );
}

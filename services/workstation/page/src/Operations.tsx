/** How the installation is doing, for administrators: what is wrong first, then the figures. */

import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { type Api, api, BACKGROUND, take } from "./api";
import { bytes, counted, duration, sentence, when } from "./format";
import { ask } from "./shell/dialogs";
import { complain, finish, tell } from "./shell/notices";
import { Button, Facts, Pending, Section, useLoad } from "./shell/widgets";

const REFRESH_MS = 5000;

export function Operations() {
  const state = useLoad(() => take(api.GET("/api/operations", { headers: BACKGROUND })), "");
  useEffect(() => {
    if (state.busy) return; // a slow server is never asked twice at once
    const timer = setTimeout(state.reload, REFRESH_MS);
    return () => clearTimeout(timer);
  }, [state.busy]);
  if (!state.data) return <Pending of={state} />;
  const { overview, recent_s } = state.data;
  return (
    <div class="split">
      <div class="stage">
        <div class="toolbar">
          <h2 class="grow">Operations</h2>
          <span class="muted">As of {new Date(overview.at).toLocaleTimeString()}</span>
        </div>
        <div class="scroll figures">
          <Findings findings={overview.findings} />
          <DeadLetters of={state.data} changed={state.reload} />
          <Jobs of={state.data} changed={state.reload} />
          <Services of={overview} />
          <Traffic of={overview} recentS={recent_s} />
        </div>
      </div>
      <aside>
        <Storage of={overview} />
        <Microscopes microscopes={overview.microscopes} />
        <Processes of={overview} />
        <Section title="Erasure" extra={<Button onClick={erase}>Erase a case</Button>}>
          <p class="muted">Removes a case's pixels, vectors and records for good.</p>
        </Section>
      </aside>
    </div>
  );
}

const secondsBetween = (from: string, to: string) =>
  Math.max((Date.parse(to) - Date.parse(from)) / 1000, 0);

/** A heading that starts with # is of a column of numbers. */
function Table(props: { heads: string[]; rows: [key: string, ...cells: ComponentChildren[]][] }) {
  const kind = (column: number) => (props.heads[column]?.startsWith("#") ? "number" : undefined);
  return (
    <table>
      <thead>
        <tr>
          {props.heads.map((head, column) => (
            <th key={head} class={kind(column)}>
              {head.replace("#", "")}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {props.rows.map(([key, ...cells]) => (
          <tr key={key}>
            {cells.map((cell, column) => (
              <td key={props.heads[column]} class={kind(column)}>
                {cell}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Findings({ findings }: { findings: Api["Finding"][] }) {
  return (
    <section aria-label="Findings" class="findings">
      {!findings.length && (
        <p>
          <span class="tag good">well</span> The checks found nothing wrong.
        </p>
      )}
      {findings.map(({ severity, what, remedy }) => (
        <p key={what}>
          <span class={severity === "fault" ? "tag bad" : "tag warn"}>{severity}</span>
          <span>
            {sentence(what)}
            <small>{withCode(sentence(remedy))}</small>
          </span>
        </p>
      ))}
    </section>
  );
}

const withCode = (text: string) =>
  text.split("`").map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part));

interface Remedies {
  of: Api["Operations"];
  changed: () => void;
}

function Rest({ shown, total }: { shown: number; total: number }) {
  return total > shown ? (
    <span class="muted">
      {shown} of {total.toLocaleString()}
    </span>
  ) : null;
}

function DeadLetters({ of, changed }: Remedies) {
  if (!of.dead_letters.length) return null;
  const path = (letter: Api["DeadLetter"]) => ({ params: { path: { letter_id: letter.id } } });
  const retry = async (letter: Api["DeadLetter"]) => {
    await take(api.POST("/api/operations/dead-letters/{letter_id}/retry", path(letter))).finally(
      changed,
    );
    tell("The job is queued again.");
  };
  const drop = (letter: Api["DeadLetter"]) =>
    ask({
      title: `Drop “${letter.what}”?`,
      note: "It can then no longer be retried.",
      action: "Drop",
      fields: {},
      submit: () =>
        take(api.DELETE("/api/operations/dead-letters/{letter_id}", path(letter))).finally(changed),
    });
  return (
    <Section
      title="Dead letters"
      extra={<Rest shown={of.dead_letters.length} total={of.overview.dead_letters} />}
    >
      <Table
        heads={["Message", "Reason", "From", "When", "#"]}
        rows={of.dead_letters.map((letter) => [
          letter.id,
          <>
            <span class="nowrap">{letter.what}</span>
            <small>{letter.service}</small>
          </>,
          sentence(letter.reason),
          letter.sender ?? "unknown",
          <span key="at" class="muted">
            {when(letter.at)}
          </span>,
          <>
            <Button onClick={() => retry(letter)}>Retry</Button>{" "}
            <Button onClick={() => drop(letter)}>Drop</Button>
          </>,
        ])}
      />
    </Section>
  );
}

function Jobs({ of, changed }: Remedies) {
  const cancel = (job: Api["UnfinishedJob"]) =>
    ask({
      title: `End “${job.title}” for ${job.actor}?`,
      note: "Nothing of a cancelled job is kept.",
      action: "End the job",
      fields: {},
      submit: async () => {
        const params = { path: { job_id: job.id } };
        const state = await take(api.POST("/api/operations/jobs/{job_id}/cancel", { params }));
        tell(state === "cancelled" ? "The job is cancelled." : "The job had already ended.");
        changed();
      },
    });
  return (
    <Section title="Unfinished jobs" extra={<Rest shown={of.jobs.length} total={of.unfinished} />}>
      {of.jobs.length ? (
        <Table
          heads={["Job", "For", "State", "#Steps", "#Age", "#"]}
          rows={of.jobs.map((job) => [
            job.id,
            <>
              {job.title}
              <small>{job.service}</small>
            </>,
            job.actor,
            job.waiting_for ? <span class="warn">waiting for {job.waiting_for}</span> : job.state,
            job.total ? `${job.done.toLocaleString()} of ${job.total.toLocaleString()}` : "",
            duration(secondsBetween(job.created, of.overview.at)),
            <Button key="cancel" onClick={() => cancel(job)}>
              Cancel
            </Button>,
          ])}
        />
      ) : (
        <p class="muted">None.</p>
      )}
    </Section>
  );
}

function Services({ of }: { of: Api["Overview"] }) {
  return (
    <Section
      title="Queues"
      extra={
        !!of.paused_steps && <span class="warn">{counted(of.paused_steps, "step")} paused</span>
      }
    >
      <Table
        heads={["Service", "#Workers", "#Steps waiting or in hand", "#Oldest job"]}
        rows={of.queues.map(({ service, workers, depth, age_s }) => [
          service,
          service,
          workers || <span class="error">none</span>,
          depth.toLocaleString(),
          age_s ? duration(age_s) : "",
        ])}
      />
    </Section>
  );
}

function Traffic({ of, recentS }: { of: Api["Overview"]; recentS: number }) {
  const kinds = new Map<string, Api["Work"][]>();
  for (const work of of.processes.flatMap((process) => process.work)) {
    const key = `${work.service} ${work.type}`;
    if (work.count) kinds.set(key, [...(kinds.get(key) ?? []), work]);
  }
  const rows = [...kinds].map(([key, all]) => {
    const sum = (name: "count" | "refused" | "failed") =>
      all.reduce((total, work) => total + work[name], 0);
    const worst = (name: "median_s" | "slow_s") =>
      duration(Math.max(...all.map((work) => work[name])));
    return { ...all[0], key, sum, worst };
  });
  // By name, so that a row stays where it is from one refresh to the next.
  rows.sort((a, b) => +!a.sum("failed") - +!b.sum("failed") || a.key.localeCompare(b.key));
  return (
    <Section
      title={`Work in the last ${duration(recentS)}`}
      extra={<span class="muted">Times are the slowest process's</span>}
    >
      {rows.length ? (
        <Table
          heads={[
            "Service",
            "Request",
            "#A minute",
            "#Median",
            "#95% within",
            "#Refused",
            "#Failed",
          ]}
          rows={rows.map(({ key, service, type, sum, worst }) => [
            key,
            <span key="service" class="muted nowrap">
              {service}
            </span>,
            type,
            ((60 * sum("count")) / recentS).toFixed(1),
            worst("median_s"),
            worst("slow_s"),
            sum("refused") || "",
            <span key="failed" class="error">
              {sum("failed") || ""}
            </span>,
          ])}
        />
      ) : (
        <p class="muted">None reported.</p>
      )}
    </Section>
  );
}

function Storage({ of }: { of: Api["Overview"] }) {
  const names = {
    database: "The records' database",
    store: "Vectors and jobs",
    volume: "The pixels' disk",
  };
  return (
    <Section title="Storage">
      {of.storage.map(({ place, used_bytes, limit_bytes }) => (
        <div key={place}>
          <div class="line">
            <span class="grow">{names[place]}</span>
            <output class="muted">
              {bytes(used_bytes)}
              {limit_bytes ? ` of ${bytes(limit_bytes)}` : place === "store" && ", no limit set"}
            </output>
          </div>
          {!!limit_bytes && <meter aria-label={names[place]} value={used_bytes / limit_bytes} />}
        </div>
      ))}
      <Facts rows={[["Last backup", of.last_backup ? when(of.last_backup) : "never"]]} />
    </Section>
  );
}

function Microscopes({ microscopes }: { microscopes: Api["MicroscopeState"][] }) {
  return (
    <Section title="Microscopes">
      {!microscopes.length && <p class="muted">None has been heard from.</p>}
      {microscopes.map(({ name, up, last_heard }) => (
        <div class="row" key={name}>
          <span class="grow">
            {name}
            {!up && <small>last heard {when(last_heard)}</small>}
          </span>
          <span class={up ? "tag good" : "tag warn"}>{up ? "up" : "away"}</span>
        </div>
      ))}
    </Section>
  );
}

function Processes({ of }: { of: Api["Overview"] }) {
  return (
    <Section
      title="Processes"
      extra={<span class="muted">{of.embedded ? "embedded" : "on RabbitMQ and Redis"}</span>}
    >
      {!of.processes.length && <p class="muted">None has reported.</p>}
      {of.processes.map(({ id, services, host, version, started }) => (
        <p key={id}>
          {services.join(", ")}
          <small>
            {host}, version {version}, up {duration(secondsBetween(started, of.at))}
          </small>
        </p>
      ))}
    </Section>
  );
}

function erase(): void {
  ask({
    title: "Erase a case",
    note:
      "Its slides, marks, cells, screens and reports go, and cannot be brought back. " +
      "Earlier backups still hold them, though a restore leaves them out. " +
      "The audit trail keeps who did what, without its names.",
    action: "Erase",
    grave: true,
    fields: { accession: { label: "Accession number" }, again: { label: "The number again" } },
    submit: async (body) => {
      const started = await take(api.POST("/api/operations/erase", { body }));
      finish<Api["Erased"]>(started).then((erased) => tell(describe(erased)), complain);
    },
  });
}

function describe(erased: Api["Erased"]): string {
  const parts = Object.entries(erased)
    .filter(([, count]) => count)
    .map(([kind, count]) => counted(count, kind.replace("_", " ").replace(/s$/, "")));
  return `The case is erased${parts.length ? `, with ${parts.join(", ")}` : ""}.`;
}

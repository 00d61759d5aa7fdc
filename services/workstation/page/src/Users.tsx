/** Accounts and the audit trail, for administrators. */

import { useState } from "preact/hooks";
import { type Api, api, me, take } from "./api";
import { when } from "./format";
import { ask, closeDialog, type Field, showDialog } from "./shell/dialogs";
import { tell } from "./shell/notices";
import { Button, Empty, Pending, Section, useLoad } from "./shell/widgets";

type Roles = Api["Account"]["roles"];

const rolesField = (roles: Roles): Field => ({
  label: "Roles",
  kind: "checks",
  options: ["viewer", "technologist", "pathologist", "administrator", "microscope"],
  value: roles.join("\n"),
});
const rolesOf = (text: string) => text.split("\n").filter(Boolean) as Roles;

export function Users() {
  const users = useLoad(() => take(api.GET("/api/users")), "");
  const change = (body: Api["AccountChange"]) =>
    take(api.PATCH("/api/users", { body })).then(users.reload);
  const add = () =>
    ask({
      title: "Add a user",
      note: me.value?.provider
        ? "Without a password, they sign in through the hospital, which must know them by this name. A program or a microscope needs only a token."
        : "A program or a microscope needs no password: give it a token afterwards.",
      action: "Add",
      fields: {
        name: { label: "Name" },
        password: { label: "Password, of 12 characters or more", kind: "password", optional: true },
        roles: rolesField(["viewer"]),
      },
      submit: ({ name, password, roles }) =>
        take(
          api.POST("/api/users", {
            body: { name, password: password || null, roles: rolesOf(roles) },
          }),
        ).then(users.reload),
    });
  const edit = ({ name, roles }: Api["Account"]) =>
    ask({
      title: name,
      action: "Save",
      fields: {
        roles: rolesField(roles),
        password: { label: "New password, if they need one", kind: "password", optional: true },
      },
      submit: (values) =>
        change({ name, roles: rolesOf(values.roles), password: values.password || null }),
    });
  return (
    <div class="split">
      <AuditTrail />
      <aside>
        <Section title="Users" extra={<Button onClick={add}>Add a user</Button>}>
          {!users.data && <Pending of={users} />}
          {users.data?.map((user) => (
            <div class="row user" key={user.name}>
              <span class="grow">
                {user.name}
                <small>{user.disabled ? "disabled" : user.roles.join(", ")}</small>
                {user.token_expires && <TokenLife expires={user.token_expires} />}
              </span>
              <Button kind="quiet" onClick={() => edit(user)}>
                Edit
              </Button>
              <Button kind="quiet" onClick={() => showToken(user, users.reload)}>
                Token
              </Button>
              <Button
                kind="quiet"
                onClick={() => change({ name: user.name, disabled: !user.disabled })}
              >
                {user.disabled ? "Enable" : "Disable"}
              </Button>
            </div>
          ))}
        </Section>
      </aside>
    </div>
  );
}

function TokenLife({ expires }: { expires: string }) {
  const day = new Date(expires).toLocaleDateString([], { dateStyle: "medium" });
  const over = Date.parse(expires) < Date.now();
  return (
    <small class={over ? "warn" : undefined}>
      token {over ? "expired" : "until"} {day}
    </small>
  );
}

function showToken({ name, roles, token_expires }: Api["Account"], changed: () => void): void {
  const make = () =>
    ask({
      title: `A token for ${name}`,
      note: `A program that holds it acts as ${name}: ${roles.join(", ")}.${token_expires ? " The present token stops working." : ""}`,
      action: "Make the token",
      fields: { days: { label: "Days until it expires", kind: "number", value: "365" } },
      submit: async ({ days }) => {
        const token = await take(api.POST("/api/tokens", { body: { name, days: Number(days) } }));
        changed();
        showDialog(`The token of ${name}`, <NewToken token={token} />);
      },
    });
  const revoke = async () => {
    await take(api.DELETE("/api/tokens", { params: { query: { name } } }));
    closeDialog();
    tell(`The token of ${name} is revoked.`);
    changed();
  };
  if (!token_expires) {
    make();
    return;
  }
  showDialog(
    `The token of ${name}`,
    <>
      <p class="muted">Its expiry is {when(token_expires)}. It cannot be shown again.</p>
      <footer>
        <Button onClick={revoke}>Revoke</Button>
        <Button onClick={make}>Replace</Button>
      </footer>
    </>,
  );
}

function NewToken({ token }: { token: string }) {
  const copy = () => navigator.clipboard.writeText(token).then(() => tell("The token is copied."));
  return (
    <>
      <p class="muted">Copy it now, and keep it as you would a password. It is shown only once.</p>
      <code class="secret">{token}</code>
      <footer>
        <Button kind="primary" onClick={copy}>
          Copy
        </Button>
      </footer>
    </>
  );
}

function AuditTrail() {
  const [query, setQuery] = useState<{ containing: string; before?: number }>({ containing: "" });
  const page = useLoad(
    () => take(api.GET("/api/audit", { params: { query } })),
    JSON.stringify(query),
    true,
  );
  const earlier = page.data?.earlier;
  return (
    <div class="stage">
      <div class="toolbar">
        <h2>Audit trail</h2>
        <input
          class="grow"
          type="search"
          aria-label="Search the trail"
          placeholder="A user, a case, a slide"
          onInput={(event) => setQuery({ containing: event.currentTarget.value })}
        />
        <Button disabled={!query.before} onClick={() => setQuery({ containing: query.containing })}>
          Newest
        </Button>
        <Button disabled={!earlier} onClick={() => setQuery({ ...query, before: earlier ?? 0 })}>
          Earlier
        </Button>
      </div>
      {!page.data ? (
        <Pending of={page} />
      ) : !page.data.entries.length ? (
        <Empty title={earlier ? "Nothing in this stretch; look earlier" : "No such entries"} />
      ) : (
        <div class="scroll">
          <table class="list">
            <tbody>
              {page.data.entries.map((entry) => (
                <tr key={entry.at}>
                  <td class="muted nowrap">{when(entry.at)}</td>
                  <td class="nowrap">{entry.user}</td>
                  <td class="nowrap">{entry.action}</td>
                  <td>{entry.what}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </div>
  );
}

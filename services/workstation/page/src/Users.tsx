/** Accounts and the audit trail, for administrators. */

import { useState } from "preact/hooks";
import { type Api, api, take } from "./api";
import { when } from "./format";
import { ask, type Field } from "./shell/dialogs";
import { Button, Empty, Pending, Section, useLoad } from "./shell/widgets";

type Roles = Api["Account"]["roles"];

const rolesField = (roles: Roles): Field => ({
  label: "Roles",
  kind: "checks",
  options: ["viewer", "technologist", "pathologist", "administrator"],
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
      action: "Add",
      fields: {
        name: { label: "Name" },
        password: { label: "Password, of 12 characters or more", kind: "password" },
        roles: rolesField(["viewer"]),
      },
      submit: ({ roles, ...rest }) =>
        take(api.POST("/api/users", { body: { ...rest, roles: rolesOf(roles) } })).then(
          users.reload,
        ),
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
            <div class="row" key={user.name}>
              <span class="grow">
                {user.name}
                <small>{user.disabled ? "disabled" : user.roles.join(", ")}</small>
              </span>
              <Button kind="quiet" onClick={() => edit(user)}>
                Edit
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
                  <td>{entry.user}</td>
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

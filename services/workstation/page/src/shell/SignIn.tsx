import { account, api, take } from "../api";
import { Form } from "./dialogs";

export function SignIn({ token, trouble }: { token?: string; trouble?: string }) {
  return (
    <main class="gate">
      <h1>
        <img src="/static/icon.svg" alt="" /> Parfocal
      </h1>
      {token ? <FirstAccount token={token} /> : <Credentials note={trouble} />}
    </main>
  );
}

function Credentials({ note }: { note?: string }) {
  return (
    <Form
      note={note}
      action="Sign in"
      fields={{ name: { label: "Name" }, password: { label: "Password", kind: "password" } }}
      submit={async (body) => {
        account.value = (await take(api.POST("/auth/sign-in", { body }))).account;
      }}
    />
  );
}

function FirstAccount({ token }: { token: string }) {
  return (
    <Form
      note="Make the first account. It administers all others."
      action="Make the account"
      fields={{
        name: { label: "Name" },
        password: { label: "Password, of 12 characters or more", kind: "password" },
        roles: {
          label: "Your other roles",
          kind: "checks",
          options: ["technologist", "pathologist"],
          value: "technologist",
        },
      }}
      submit={async ({ roles, ...rest }) => {
        const body = { ...rest, token, roles: roles.split("\n").filter(Boolean) as "viewer"[] };
        account.value = (await take(api.POST("/auth/first-account", { body }))).account;
      }}
    />
  );
}

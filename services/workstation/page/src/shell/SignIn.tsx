import { useState } from "preact/hooks";
import { api, me, take } from "../api";
import { sentence } from "../format";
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
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({ error: note });
  const toProvider = async () => {
    setState({ busy: true });
    try {
      location.assign((await take(api.POST("/auth/provider/begin"))).url);
      setState({});
    } catch (error) {
      setState({ error: (error as Error).message });
    }
  };
  const { provider } = me.value ?? {};
  return (
    <>
      {state.error && (
        <p class="error" role="alert">
          {sentence(state.error)}
        </p>
      )}
      {provider && (
        <button type="button" class="primary" disabled={state.busy} onClick={toProvider}>
          Sign in with your hospital account
        </button>
      )}
      <Form
        note={provider ? "Or with a Parfocal password:" : undefined}
        action="Sign in"
        plain={provider}
        fields={{ name: { label: "Name" }, password: { label: "Password", kind: "password" } }}
        submit={async (body) => {
          me.value = await take(api.POST("/auth/sign-in", { body }));
        }}
      />
    </>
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
        me.value = await take(api.POST("/auth/first-account", { body }));
      }}
    />
  );
}

"""The application in this process, with a clock that the test sets."""

import re

from fastapi.testclient import TestClient

from parfocal_workstation import guard, sessions
from parfocal_workstation.app import create_app

PASSWORD = "correct horse battery"


class Site:
    def __init__(self, lab, provider=None):
        self.lab, self.now = lab, 1e9
        self.sessions = sessions.Sessions(lab, clock=lambda: self.now)
        self.app = create_app(lab, self.sessions, guard.Origins(None), provider)

    def stranger(self):
        return TestClient(self.app, "http://127.0.0.1")

    def user(self, role, name=None):
        self.lab.add_user(name or role, PASSWORD, [role])
        client = self.stranger()
        assert sign_in(client, name or role).status_code == 200
        return client

    def program(self, role, name=None):
        self.lab.add_user(name or role, None, [role])
        return self.bearing(self.lab.new_token(name or role))

    def bearing(self, token):
        return TestClient(
            self.app, "http://127.0.0.1", headers={"authorization": f"Bearer {token}"}
        )

    def close(self):
        self.app.state.station.live.close()

    def trail(self):
        return [(one.user, one.action, one.what) for one in self.lab.audit_trail().entries]

    def routes(self):
        for path, methods in self.app.openapi()["paths"].items():
            for method in methods:
                yield f"{method.upper()} {path}", method, re.sub(r"\{\w+\}", "0", path)


def sign_in(client, name, password=PASSWORD):
    return client.post("/auth/sign-in", json={"name": name, "password": password})

import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn

from parfocal_workstation.app import create_app
from parfocal_workstation.guard import Origins
from parfocal_workstation.sessions import Sessions
from tests.servers import until


@pytest.fixture
def workstation():
    """Serves a laboratory on loopback, and gives its URL. tests/deploy goes through TLS."""
    with ExitStack() as stack:

        def start(lab):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            app = create_app(lab, Sessions(lab), Origins(None))
            server = uvicorn.Server(
                uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1)
            )
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            until(lambda: server.started)
            return f"http://127.0.0.1:{listener.getsockname()[1]}"

        yield start

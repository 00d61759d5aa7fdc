"""Local RPC: with no broker, how other processes reach the one that holds a microscope.

It listens on loopback. Only who can read its key, in a file of the owner's alone, gets in.
"""

import os
import secrets
import socket
import threading
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, answer_challenge, deliver_challenge
from pathlib import Path

from parfocal.bus.port import Bus, not_running, timed_out
from parfocal.errors import Unavailable


class RpcServer:
    def __init__(self, bus: Bus, address: str, home: Path) -> None:
        self._bus, self._address = bus, address
        self._key = secrets.token_hex(32)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._file = _key_file(home, address)
        self._file.unlink(missing_ok=True)
        with open(self._file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(f"{self._listener.getsockname()[1]} {self._key}")
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._file.unlink(missing_ok=True)
        with suppress(OSError), self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection = Connection(client.detach())
                threading.Thread(target=self._answer, args=(connection,), daemon=True).start()

    def _answer(self, connection: Connection) -> None:
        with connection, suppress(OSError, EOFError, AuthenticationError, Unavailable):
            deliver_challenge(connection, self._key.encode())
            answer_challenge(connection, self._key.encode())
            connection.send_bytes(self._bus.ask(self._address, connection.recv_bytes(), 0))


def call_rpc(home: Path, address: str, body: bytes, timeout_s: float) -> bytes:
    """Send a request to the local process that answers at an address, and give its reply."""
    try:
        port, key = _key_file(home, address).read_text().split()
        with Client(("127.0.0.1", int(port)), authkey=key.encode()) as connection:
            connection.send_bytes(body)
            if not connection.poll(timeout_s):
                raise timed_out(address, timeout_s)
            return connection.recv_bytes()
    except OSError, EOFError, ValueError, AuthenticationError:
        raise not_running(address) from None


def _key_file(home: Path, address: str) -> Path:
    return home / f"{address}.key"

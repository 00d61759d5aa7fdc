"""A hospital's Parfocal, reached over HTTPS through its workstation, with a user's token."""

import hashlib
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

import httpx2

from parfocal.contracts import wire
from parfocal.contracts.jobs import Job
from parfocal.contracts.message import Account, JobCommand, Message, Request
from parfocal.contracts.microscope import Stop
from parfocal.errors import BadInput, Forbidden, Unavailable, Unknown, file_errors
from parfocal.images.volume import digest_of
from parfocal.settings import Settings

CONNECT_TIMEOUT_S = 10
STORING_S = 600  # for the server to check and sync a large slide
ASK_FIRST_BYTES = 1 << 20  # whether the server has the file already
REFUSALS = {400: BadInput, 403: Forbidden, 404: Unknown, 413: BadInput}


class Remote:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._server = Server(settings)
        try:
            greeting = self._server.request("GET", "/greeting").json()
            self.user = greeting["user"]
            self.microscope = settings.microscope or greeting["microscope"]
            self._clock_offset_s = greeting["time"] - time.time()  # never too large, so never late
        except ValueError, KeyError, TypeError:
            raise Unavailable(f"{settings.url} is not a Parfocal workstation") from None
        self.volume = RemoteFiles(self._server)

    def ask(self, request: Request, account: Account | None = None) -> Any:
        """Send a request, with its deadline moved to the server's clock, and give the reply."""
        deadline = request.deadline and request.deadline + self._clock_offset_s
        return self._send(request.model_copy(update={"deadline": deadline}), request.reply)

    def submit(self, command: JobCommand) -> Job:
        """Start a job on the server."""
        return self._send(command, Job)

    def need(self, service: str) -> None:
        """Do nothing: the server runs its own services."""
        pass

    def close(self) -> None:
        """Delete the fetched files, and disconnect."""
        self.volume.close()
        self._server.close()

    def _send(self, message: Message, reply: Any) -> Any:
        path = "/stop" if isinstance(message, Stop) else "/messages"
        response = self._server.request("POST", path, content=wire.encode_message(message))
        return wire.decode_reply(response.content, reply)


class Server:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.url
        with file_errors(settings.ca_file or Path()):
            trust = ssl.create_default_context(cafile=settings.ca_file)
        self._http = httpx2.Client(
            base_url=f"{settings.url}/api/link",
            headers={
                "authorization": f"Bearer {settings.token}",
                "content-type": "application/octet-stream",
            },
            verify=trust,
            timeout=httpx2.Timeout(settings.query_timeout_s + 5, connect=CONNECT_TIMEOUT_S),
        )

    def request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """Make an HTTP request, and read the whole response."""
        with self.stream(method, path, **options) as response:
            response.read()
            return response

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        """Open an HTTP response, turning refusals and network failures into our errors."""
        if self._http.is_closed:
            raise Unavailable("the connection is closed")
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx2.TransportError as error:
            cause = str(error) or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                cause = "its certificate is not trusted; name its authority in PARFOCAL_CA_FILE"
            raise Unavailable(f"cannot use {self._url}: {cause}") from error

    def close(self) -> None:
        """Close the HTTP connections."""
        self._http.close()

    def _refusal(self, response: httpx2.Response) -> Exception:
        if (status := response.status_code) == 401:
            return Forbidden(f"{self._url} refused the token; it is wrong, revoked or expired")
        response.read()
        try:
            return REFUSALS.get(status, Unavailable)(response.json()["detail"])
        except ValueError, KeyError, TypeError:
            return Unavailable(f"{self._url} answered {status} {response.reason_phrase}")


class RemoteFiles:
    """The server's volume. What is fetched from it stays here only until the connection closes."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._folder = TemporaryDirectory(prefix="parfocal-")
        self._fetching = threading.Lock()
        self.transit = Path(self._folder.name)

    def path(self, file_id: str) -> Path:
        """Download a stored file, once, and give the path of the copy."""
        path = self.transit / hashlib.sha256(file_id.encode()).hexdigest()
        with self._fetching, file_errors(self.transit, Unavailable):
            if not path.exists():
                with (
                    self._server.stream("GET", "/files", params={"file": file_id}) as response,
                    NamedTemporaryFile(dir=self.transit, delete=False) as draft,
                ):
                    draft.writelines(response.iter_bytes())
                Path(draft.name).rename(path)
        return path

    def put_bytes(self, content: bytes) -> str:
        """Upload bytes as a file, and give its id."""
        return self._server.request("POST", "/files", content=content).json()

    def put_file(self, source: Path) -> str:
        """Upload a file, unless it is large and the server has it, and give its id."""
        with file_errors(source), source.open("rb") as file:
            if source.stat().st_size > ASK_FIRST_BYTES:
                digest = digest_of(source)
                if self._server.request("POST", f"/files/{digest}/keep").json():
                    return digest
            return self._server.request("POST", "/files", content=file, timeout=STORING_S).json()

    def put_folder(self, members: Mapping[str, Path]) -> str:
        """Upload files that belong together, under their relative names, and give their id."""
        files = {name: self.put_file(source) for name, source in members.items()}
        options = {"headers": {"content-type": "application/json"}, "timeout": STORING_S}
        return self._server.request("POST", "/folders", json=files, **options).json()

    def put_message(self, body: bytes) -> str:
        """Upload a message that is too large for the bus, and give its name."""
        return self._server.request("POST", "/parcels", content=body).json()

    def take_message(self, name: str) -> bytes:
        """Refuse: a large message cannot be fetched over HTTPS."""
        raise BadInput("the message is too large for a gateway")

    def close(self) -> None:
        """Delete the downloaded copies."""
        self._folder.cleanup()

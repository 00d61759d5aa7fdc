"""A strict little OpenID Connect provider. As `localhost`, it is another site than the page's."""

import base64
import hashlib
import json
import secrets
import ssl
import threading
import time
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from joserfc import jwt
from joserfc.jwk import RSAKey

from parfocal.contracts.base import now

CLIENT = {"client_id": "parfocal", "client_secret": "only-for-tests"}
KEY = RSAKey.generate_key(2048, {"kid": "1"})
FORM = '<form method="post"><input name="sub"><button>Continue</button></form>'


class Issuer(ThreadingHTTPServer):
    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if certificate else 'http'}://localhost:{self.server_port}"
        self.people = {}  # the claims of each subject, which only /userinfo gives
        self.in_id_token = {}  # claims to add or to spoil
        self.key = KEY  # that it signs with
        self.granted = {}
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.url
        match urlsplit(self.path).path:
            case "/.well-known/openid-configuration":
                ends = {
                    f"{n}_endpoint": f"{url}/{n}" for n in ("authorization", "token", "userinfo")
                }
                self.reply(200, {"issuer": url, "jwks_uri": f"{url}/keys"} | ends)
            case "/keys":
                self.reply(200, {"keys": [KEY.as_dict(private=False)]})
            case "/userinfo":
                sub = self.headers["authorization"].removeprefix("Bearer ")
                self.reply(200, {"sub": sub} | self.server.people[sub])
            case _:
                self.reply(200, FORM)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        if self.path == "/token":
            return self.issue(form)
        asked, code = query_of(self.path) | form, secrets.token_hex()
        self.server.granted[code] = asked
        answer = {"code": code} if form["sub"] in self.server.people else {"error": "access_denied"}
        query = urlencode(answer | {"state": asked["state"]})
        self.reply(303, "", location=f"{asked['redirect_uri']}?{query}")

    def issue(self, form):
        asked = self.server.granted.pop(form["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        login = base64.b64encode(":".join(CLIENT.values()).encode()).decode()
        if self.headers["authorization"] != f"Basic {login}":
            return self.reply(401, {"error": "invalid_client"})
        expected = {
            "code_challenge": proof.decode().rstrip("="),
            "redirect_uri": form["redirect_uri"],
        }
        if not expected.items() <= asked.items():
            return self.reply(400, {"error": "invalid_grant"})
        claims = {"iss": self.server.url, "aud": asked["client_id"], "nonce": asked["nonce"]}
        claims |= {"sub": asked["sub"], "iat": int(time.time()), "exp": int(time.time()) + 60}
        header = {"alg": "RS256", "kid": "1"}
        signed = jwt.encode(header, claims | self.server.in_id_token, self.server.key)
        self.reply(200, {"token_type": "Bearer", "access_token": asked["sub"], "id_token": signed})

    def reply(self, status, content, **headers):
        is_page = isinstance(content, str)
        self.send_response(status)
        headers["content-type"] = "text/html" if is_page else "application/json"
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write((content if is_page else json.dumps(content)).encode())

    def log_message(self, *_):
        pass


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def write_certificate(path):
    """For localhost, signed by itself, with its key."""
    name, key = x509.Name.from_rfc4514_string("CN=localhost"), KEY.private_key
    day = timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now() - day, now() + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM) + KEY.as_pem(True))
    return path


@contextmanager
def serving_issuer(certificate=None):
    with Issuer(certificate) as issuer:
        threading.Thread(target=issuer.serve_forever, args=(0.02,)).start()
        try:
            yield issuer
        finally:
            issuer.shutdown()

"""A stand-in for both authenticators: Kubernetes's token reviews, and a custom endpoint."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
SERVICE_TOKEN = "token-of-the-bus-itself"


def user(bus, uid):
    return bus.bearer(f"user-{uid}")


class Authenticator(ThreadingHTTPServer):
    """The token `user-<uid>` is that uid. `asked` holds each token or header, and `status` overrides the answer."""

    request_queue_size = 64

    def __init__(self, tls_folder=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls_folder:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls_folder / "tls.crt", tls_folder / "tls.key")
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls_folder else 'http'}://127.0.0.1:{self.server_port}"
        self.asked, self.status, self.service_token = [], None, SERVICE_TOKEN

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.shutdown()
        self.server_close()

    def custom(self):
        return {"AUTH_METHOD": "custom", "AUTH_CUSTOM_ENDPOINT": f"{self.url}/me"}

    def kubernetes(self, folder):
        (folder / "token").write_text(self.service_token + "\n")
        files = {"AUTH_KUBERNETES_TOKEN_FILE": f"{folder}/token", "AUTH_KUBERNETES_CA_FILE": f"{folder}/ca.crt"}
        return {"AUTH_METHOD": "kubernetes", "AUTH_KUBERNETES_URL": self.url, **files}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/me":
            return self._answer(500, {})
        header = self.headers.get("Authorization", "")
        self.server.asked.append(header)
        _, known, uid = header.partition(" user-")
        self._answer(*((200, {"uid": uid}) if known else (401, {})))

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (self.path, review["apiVersion"], review["kind"]) != (REVIEWS, "authentication.k8s.io/v1", "TokenReview"):
            return self._answer(400, {})
        if self.headers["Authorization"] != f"Bearer {self.server.service_token}":
            return self._answer(401, {})
        token = review["spec"]["token"]
        self.server.asked.append(token)
        # A rejection names a user too, so that ignoring `authenticated` shows.
        status = {"authenticated": token.startswith("user-"), "user": {"username": token.removeprefix("user-")}}
        self._answer(201, review | {"status": status})

    def _answer(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(self.server.status or status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

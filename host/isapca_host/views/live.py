"""The live page: a sink that serves what it is given to a browser on this machine."""

import json
import secrets
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from isapca_host.items import Event, Health, Item
from isapca_host.views.board import BoardView
from isapca_host.views.history import History
from isapca_host.views.page import assemble, dashboard_scripts
from isapca_host.views.words import in_order

_BUCKETS_KEPT = 4096
_BUCKETS_DRAWN = 1000
_EVENTS_KEPT = 100


class LivePage:
    """Serves at `url` while entered. The address holds a secret, so the machine's other users cannot guess it."""

    def __init__(self, port: int = 0) -> None:
        self.url = ""
        self._port = port
        self._html = assemble("ISAPCA", "dashboard.html", dashboard_scripts(), None).encode()
        self._boards: dict[str, BoardView] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._server = _Server(self._port, self)
        self.url = f"http://127.0.0.1:{self._server.server_port}/{self._server.secret}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="live page", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def put(self, board_id: str, item: Item) -> None:
        with self._lock:
            if isinstance(item, Event) and item.kind == "link":  # a port that failed at first was listed by its name
                self._boards.pop(str(item.details.get("replaces", "")), None)
            self._board(board_id).put(item)

    def health(self, board_id: str, health: Health) -> None:
        with self._lock:
            self._board(board_id).status.update(health)

    def _board(self, name: str) -> BoardView:
        if name not in self._boards:
            self._boards[name] = BoardView(name, History(_BUCKETS_KEPT), _EVENTS_KEPT)
        return self._boards[name]

    def _answer(self, query: dict[str, list[str]]) -> dict[str, Any]:
        """Every board's summary, and one board's `column`s over the `last` seconds, a `span`, or all of its time."""
        columns = [int(column) for column in dict.fromkeys(query.get("column", []))]
        span = [float(time) for time in query.get("span", [])]
        with self._lock:
            boards = [self._boards[name] for name in in_order(self._boards)]
            if not boards:
                return {"boards": []}
            first_with_rows = max(boards, key=lambda board: board.rows > 0)
            board = self._boards.get(query.get("board", [""])[0]) or first_with_rows
            details = board.details()
            if "last" in query and "extent" in details:
                span = [details["extent"][1] - float(query["last"][0]), details["extent"][1]]
            traces = board.traces(_BUCKETS_DRAWN, columns, span)
            return {"boards": [one.summary() for one in boards], "view": details, "traces": traces}


class _Server(ThreadingHTTPServer):
    def __init__(self, port: int, page: LivePage) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.page = page
        self.secret = secrets.token_urlsafe(16)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A tab that closes in the middle of an answer is not worth a traceback.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        secret, _, name = path.removeprefix("/").partition("/")
        try:
            # A site that points its own name at 127.0.0.1 passes the browser's origin check, but not this one.
            local = urlsplit(f"//{self.headers.get('Host', '')}").hostname in ("127.0.0.1", "localhost")
            if not (local and secrets.compare_digest(secret.encode(), self.server.secret.encode())):
                self.send_error(HTTPStatus.FORBIDDEN, explain="Open the whole address that isapca printed")
            elif name == "":
                self._send("text/html; charset=utf-8", self.server.page._html)
            elif name == "data":
                self._send("application/json", json.dumps(self.server.page._answer(parse_qs(query))).encode())
            else:
                self.send_error(HTTPStatus.NOT_FOUND)
        except ValueError:
            self.send_error(HTTPStatus.BAD_REQUEST)

    def _send(self, content_type: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal belongs to the stream, and the paths hold the secret."""

"""The live page: a sink that serves what it is given to a browser on this machine."""

import json
import secrets
import sys
import threading
import time
from collections import deque
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from isapca_host.items import Event, Health, Item
from isapca_host.views.board import BoardView
from isapca_host.views.history import History
from isapca_host.views.page import assemble, dashboard_scripts
from isapca_host.words import in_order

Query = dict[str, list[str]]

_BUCKETS_KEPT = 4096
_BUCKETS_DRAWN = 1000
_EVENTS_KEPT = 100
# A hidden tab's timers may fire only once a minute, so it is the server that paces the page.
_PACE_SECONDS = 0.5
_AWAY_SECONDS = 4.0  # a tab that has not asked for this long is taken to be closed
_HANDOVER_SECONDS = 15.0  # for a tab to take all the data
_HANDOVER_CELLS = 2_000_000  # for all boards together: about 30 MB with their close-ups


class LivePage:
    """Serves at `url` while entered. The address holds a secret, so the machine's other users cannot guess it.

    On leaving, each open tab is handed all the data, and goes on working without the server.
    """

    def __init__(self, port: int = 0) -> None:
        self.url = ""
        self._port = port
        self._html = assemble("ISAPCA", "dashboard.html", dashboard_scripts(), None).encode()
        self._boards: dict[str, BoardView] = {}
        self._lock = threading.Condition()
        self._tabs: dict[str, float] = {}  # until when each is waited for
        self._gone: deque[str] = deque(maxlen=64)  # since a farewell may overtake its tab's last request
        self._closing = False

    def __enter__(self) -> Self:
        self._server = _Server(self._port, self)
        self.url = f"http://127.0.0.1:{self._server.server_port}/{self._server.secret}/"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="live page", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            with self._lock:
                self.end()
                self._closing = True
                self._lock.notify_all()
                while (left := max(self._tabs.values(), default=0) - time.monotonic()) > 0:
                    self._lock.wait(left)
        finally:
            self._server.shutdown()
            self._server.server_close()

    def end(self) -> None:
        """Says that no more rows will come. The page is still served."""
        with self._lock:
            for board in self._boards.values():
                board.status.end()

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

    def _ranked(self) -> list[BoardView]:
        return sorted((self._boards[name] for name in in_order(self._boards)), key=lambda board: board.status.urgency)

    def _wait_for_tab(self, query: Query, seconds: float) -> None:
        now = time.monotonic()
        self._tabs = {tab: until for tab, until in self._tabs.items() if until > now}
        self._tabs |= {tab: now + seconds for tab in query.get("tab", []) if tab not in self._gone}

    def _states(self, query: Query) -> dict[str, Any]:
        """Every board's summary, after a pause. `closing` tells the `tab` to take the whole, and then to leave."""
        with self._lock:
            if not self._closing:
                self._wait_for_tab(query, _AWAY_SECONDS)
            self._lock.wait_for(lambda: self._closing, _PACE_SECONDS)
            return {"boards": [board.summary() for board in self._ranked()], "closing": self._closing}

    def _leave(self, query: Query) -> dict[str, Any]:
        with self._lock:
            for tab in query.get("tab", []):
                self._tabs.pop(tab, None)
                self._gone.append(tab)
            self._lock.notify_all()
        return {}

    def _whole(self, query: Query) -> dict[str, Any]:
        with self._lock:
            self._wait_for_tab(query, _HANDOVER_SECONDS)
            boards = self._ranked()
            views = [board.whole(2 * _BUCKETS_KEPT, _HANDOVER_CELLS // len(boards)) for board in boards]
            return {"boards": [board.summary() for board in boards], "views": views}

    def _data(self, query: Query) -> dict[str, Any]:
        """Every board's summary, and one board's `column`s over the `last` seconds, a `span`, or all of its time."""
        columns = [int(column) for column in dict.fromkeys(query.get("column", []))]
        span = [float(time) for time in query.get("span", [])]
        with self._lock:
            boards = self._ranked()
            if not boards:
                return {"boards": []}
            first_with_rows = max(boards, key=lambda board: board.rows > 0)
            board = self._boards.get(query.get("board", [""])[0]) or first_with_rows
            details = board.details()
            if "last" in query and "extent" in details:
                span = [details["extent"][1] - float(query["last"][0]), details["extent"][1]]
            return {
                "boards": [one.summary() for one in boards],
                "view": details,
                "traces": board.traces(_BUCKETS_DRAWN, columns, span),
                "exact": board.exact(columns),
            }


class _Server(ThreadingHTTPServer):
    def __init__(self, port: int, page: LivePage) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.html = page._html
        self.answers = {"states": page._states, "data": page._data, "whole": page._whole, "leave": page._leave}
        self.secret = secrets.token_urlsafe(16)

    def server_bind(self) -> None:
        # HTTPServer's own also looks up this machine's name, which can take 35 s on a Mac.
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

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
                self._send("text/html; charset=utf-8", self.server.html)
            elif answer := self.server.answers.get(name):
                self._send("application/json", json.dumps(answer(parse_qs(query))).encode())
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

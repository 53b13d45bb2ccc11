"""Lets other commands talk to a board while `isapca stream` holds its port.

The stream listens on a Unix socket, or a named pipe on Windows, and leaves its address and a random key in a file that
only this user can read. Each side proves that it knows the key before anything else is exchanged.
"""

import functools
import json
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener, answer_challenge, deliver_challenge
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import platformdirs

from isapca_host.errors import UserError
from isapca_host.stream.ports import named

if TYPE_CHECKING:
    from isapca_host.stream.board import Board

REQUESTS = {"info", "pull_model", "push_model", "set", "accept", "relearn", "smallest_changes"}
GREETING_SECONDS = 10
REPLY_SECONDS = 120


def _folder() -> Path:
    return platformdirs.user_cache_path("isapca", appauthor=False) / "ports"


def canonical(port: str) -> str:
    """One spelling for all the names of a port."""
    return str(named(port)) if "://" in port else os.path.normcase(os.path.realpath(port) if os.sep in port else port)


class Share:
    """Offers one board's requests, and makes them from threads of its own."""

    def __init__(self, board: "Board") -> None:
        self._board = board
        self._key = secrets.token_bytes(32)
        self._closed = False
        _folder().mkdir(0o700, parents=True, exist_ok=True)
        self._file = _folder() / f"{secrets.token_hex(8)}.json"
        self._listener = Listener(backlog=16)
        self.announce(board.port)
        threading.Thread(target=self._listen, daemon=True).start()

    def announce(self, port: str) -> None:
        """A board that is plugged in again may come back under another name."""
        self.port = port
        draft = self._file.with_suffix(".new")
        draft.touch(0o600)
        draft.write_text(
            json.dumps({"port": canonical(port), "address": self._listener.address, "key": self._key.hex()})
        )
        draft.replace(self._file)

    def close(self) -> None:
        self._closed = True
        self._file.unlink(missing_ok=True)
        with suppress(OSError):
            Client(self._listener.address).close()  # Nothing else wakes `accept`.
        self._listener.close()

    def _listen(self) -> None:
        with suppress(OSError):
            while not self._closed:
                threading.Thread(target=self._serve, args=[self._listener.accept()], daemon=True).start()

    def _serve(self, link: Connection) -> None:
        with link, suppress(AuthenticationError, EOFError, OSError):
            deliver_challenge(link, self._key)
            answer_challenge(link, self._key)
            while True:
                name, args, keywords = link.recv()
                try:
                    if name not in REQUESTS:
                        raise UserError(f"`isapca stream` holds {self.port}: stop it first")
                    link.send((getattr(self._board, name)(*args, **keywords), None))
                except Exception as error:
                    link.send((None, error))


class SharedBoard:
    """Stands in for a `Board` that a running stream holds. It has the board's requests, but not its data."""

    def __init__(self, port: str, link: Connection) -> None:
        self.port = port
        self._link = link

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return functools.partial(self._call, name)

    def _call(self, name: str, /, *args: Any, **keywords: Any) -> Any:
        try:
            self._link.send((name, args, keywords))
            if not self._link.poll(REPLY_SECONDS):
                raise TimeoutError
            result, error = self._link.recv()
        except (EOFError, OSError) as failure:
            raise UserError(f"the `isapca stream` that holds {self.port} ended or hung before it answered") from failure
        if error:
            raise error
        return result


def _offers(port: str | None) -> list[dict[str, str]]:
    """Streams that are running now. The files of any that were killed are cleared away."""
    offers = []
    for file in _folder().glob("*.json"):
        try:
            offer = json.loads(file.read_bytes())
            if port is None or offer["port"] == canonical(port):
                Client(offer["address"]).close()
                offers.append(offer)
        except (FileNotFoundError, ConnectionRefusedError, ValueError):
            file.unlink(missing_ok=True)
    return offers


def held(port: str | None = None) -> list[str]:
    """The ports that this user's streams hold; with `port`, that one or none."""
    return sorted(offer["port"] for offer in _offers(port))


@contextmanager
def connect(port: str | None = None) -> Iterator["Board"]:
    """The board on `port`, through the stream that holds it if there is one. Without `port`, the only board."""
    offers = _offers(port)
    if len(offers) > 1:
        raise UserError("several boards are streaming, so name one: " + ", ".join(sorted(o["port"] for o in offers)))
    if not offers:
        from isapca_host.stream.board import Board

        with Board(port) as board:
            yield board
        return
    [offer] = offers
    with Client(offer["address"]) as link:
        if not link.poll(GREETING_SECONDS):
            raise UserError(f"the `isapca stream` that holds {offer['port']} does not answer: is it suspended?")
        try:
            answer_challenge(link, bytes.fromhex(offer["key"]))
            deliver_challenge(link, bytes.fromhex(offer["key"]))
        except (AuthenticationError, EOFError) as error:
            raise UserError(f"the `isapca stream` that holds {offer['port']} refused this user's key") from error
        yield cast("Board", SharedBoard(offer["port"], link))

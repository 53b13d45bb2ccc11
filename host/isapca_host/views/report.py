"""The live page's views of finished streams, as one HTML text."""

from isapca_host.errors import UserError
from isapca_host.items import Health, Item
from isapca_host.views.board import BoardView
from isapca_host.views.history import History
from isapca_host.views.page import assemble, dashboard_scripts
from isapca_host.words import in_order, printable

_BUCKETS = 8000
# Many channels get fewer buckets, to keep a board's traces near 10 MB.
_CELLS = 1_000_000
_EVENTS_KEPT = 1000


class Report:
    def __init__(self, title: str) -> None:
        self._title = printable(title)
        self._code = dashboard_scripts()
        self._boards: dict[str, BoardView] = {}
        self._origins: dict[str, str] = {}

    def put(self, board_id: str, item: Item) -> None:
        if board_id not in self._boards:
            self._boards[board_id] = BoardView(board_id, History(_BUCKETS, even=True), _EVENTS_KEPT)
        self._boards[board_id].put(item)

    def health(self, board_id: str, health: Health) -> None:
        self._boards[board_id].status.update(health)

    def origin(self, board_id: str, text: str) -> None:
        """Says under the board's name where its rows are from."""
        self._origins[board_id] = printable(text)

    def html(self) -> str:
        boards = [self._boards[name] for name in in_order(self._boards) if self._boards[name].rows]
        if not boards:
            raise UserError("there are no rows to report on")
        summaries, views = [], []
        for board in sorted(boards, key=lambda board: (not board.status.in_alarm, not board.status.alarms)):
            views.append(whole := board.whole(_BUCKETS, _CELLS))
            whole["view"]["origin"] = self._origins.get(board.name)
            start, end = whole["view"]["extent"]
            rate = (board.rows - 1) / (end - start) if end > start else None
            summaries.append(board.summary() | {"state": "recorded", "score": None, "rowsPerSecond": rate})
        data = {"title": self._title, "boards": summaries, "views": views}
        return assemble(f"{self._title} · ISAPCA", "dashboard.html", self._code, data)

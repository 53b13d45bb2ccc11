import base64
import gc
import http.client
import json
import socket
import sys
import tracemalloc
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest

from isapca_host.errors import UserError
from isapca_host.items import Event, Evidence, Gap
from isapca_host.views import LivePage


@pytest.fixture
def live():
    with LivePage() as page:
        yield page


def get(live, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(live.url).netloc)
    try:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()
    finally:
        connection.close()


def data(live, query=""):
    return json.loads(get(live, f"{urlsplit(live.url).path}data?{query}")[2], parse_constant=int)


def unpack(text, dtype="<f4"):
    return np.frombuffer(base64.b64decode(text), dtype)


def put(live, items):
    for item in items:
        live.put("pump", item)


def test_only_the_whole_address_on_loopback_is_answered(live):
    url = urlsplit(live.url)
    assert url.hostname == live._server.socket.getsockname()[0] == "127.0.0.1"
    status, headers, _ = get(live, url.path + "data", Origin="http://localhost:1")
    assert status == 200 and "Access-Control-Allow-Origin" not in headers
    assert get(live, url.path, Host="localhost:8000")[0] == 200  # as through an SSH tunnel
    assert get(live, url.path + "data", Host=f"site.example:{url.port}")[0] == 403
    for path in ("/", "/data", url.path[:-2] + "/data"):
        assert get(live, path)[0] == 403
    assert get(live, url.path + "page.css")[0] == 404


def test_bad_queries_get_an_error_and_no_traceback(live, blocks, capsys):
    put(live, blocks(np.zeros((64, 2))))
    for query in ("column=x", "span=1", "span=1&span=2&span=3", "last=soon"):
        assert get(live, f"{urlsplit(live.url).path}data?{query}")[0] == 400
    for query in ("column=-1&column=99", "span=9&span=1", "last=nan", "board=nobody"):
        assert data(live, query)["view"]["name"] == "pump"
    assert capsys.readouterr().err == ""


def test_lines_break_at_missed_slots_losses_restarts_and_jumps_in_time(live, blocks):
    put(live, blocks(np.zeros((64, 1)), slots=np.r_[0:10, 11:33, 65:97]))
    live.put("pump", Gap(97, 1.8e9, None, "lost"))
    put(live, blocks(np.zeros((32, 1)), slots=np.arange(97, 129)))
    put(live, blocks(np.zeros((32, 1)), slots=np.arange(129, 161), boot=2))
    night = next(blocks(np.zeros((32, 1)), slots=np.arange(161, 193), boot=2))
    night.times[20:] += 40_000
    live.put("pump", night)
    assert np.flatnonzero(unpack(data(live)["traces"]["broken"], "u1")).tolist() == [10, 32, 64, 96, 148]


def test_a_board_that_returns_with_other_sensors_keeps_each_channel_under_its_name(live, blocks):
    put(live, blocks(np.full((1, 2), [1, 2]), ["a", "b"]))
    live.put("pump", Evidence(np.array([0]), np.array([1.8e9]), np.array([[1.5, 2.5]])))
    put(live, blocks(np.full((1, 2), [3, 4]), ["c", "a"], start=1.8e9 + 5, boot=2))
    columns = {channel["name"]: str(channel["column"]) for channel in data(live)["view"]["channels"]}
    answer = data(live, "&".join(f"column={column}" for column in columns.values()))
    shown = [unpack(answer["traces"]["low"][columns[name]]) for name in "abc"]
    np.testing.assert_equal(shown, [[1, 4], [2, np.nan], [np.nan, 3]])
    [exact] = answer["exact"]
    assert {column: unpack(text)[0] for column, text in exact["values"].items()} == {
        columns["a"]: 1.5,
        columns["b"]: 2.5,
    }


def test_a_flood_of_gaps_does_not_push_an_alarm_off_the_list(live):
    live.put("pump", Event("alarm", 0, 0, {"score": 2, "channels": ["flow"]}))
    put(live, (Gap(slot, slot, 1, "missed") for slot in range(1000)))
    view = data(live)["view"]
    assert view["eventCount"] == 1001 and len(view["events"]) == 101 and view["events"][-1]["channels"] == ["flow"]


def test_memory_stops_growing(live, blocks):
    first = next(blocks(np.zeros((256, 8), np.float32), size=256))

    def feed(numbers):
        for number in numbers:
            block = replace(first, slots=first.slots + 256 * number, times=first.times + 2.56 * number)
            put(live, [block, Event("paused", 0, block.times[0]), Evidence(block.slots, block.times, block.values)])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = feed(range(200)), feed(range(200, 1200))
    finally:
        tracemalloc.stop()
    assert data(live)["boards"][0]["rows"] == 307_200
    # The history swings by 0.5 MB as it fills and thins. Keeping these rows would take 10 MB.
    assert late - early < 1e6


def test_starting_looks_up_no_name(monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", lambda *_: pytest.fail("that can take 35 s"))
    with LivePage() as page:
        assert data(page) == {"boards": []}


def test_without_plotly_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.offline", None)
    with pytest.raises(UserError, match=r"pip install.*\[plot\]"):
        LivePage()

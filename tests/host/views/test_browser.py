"""The pages in headless Chromium."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from isapca_host.cli import main
from isapca_host.items import Event, Evidence, Health
from isapca_host.views import LivePage, Loadings, Report, loadings_page
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant

expect.set_options(timeout=90_000)
START = 1.8e9  # 2027-01-15 08:00:00 UTC


# Playwright keeps an event loop running in this thread, so it must not outlive the module.
@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser", "google-chrome"))


@pytest.fixture
def tab(browser):
    """Fails the test on any script error, and on any request that is not for this machine."""
    page = browser.new_page(viewport={"width": 1280, "height": 900}, timezone_id="Asia/Kolkata")
    page.set_default_timeout(90_000)
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: line.type == "error" and "net::" not in line.text and problems.append(line.text))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.close()
    assert not problems
    assert all(url.startswith(("http://127.0.0.1:", "file:", "data:")) for url in requests)


def open_file(tab, folder, html):
    (folder / "page.html").write_text(html, encoding="utf-8")
    tab.goto((folder / "page.html").as_uri())


def plotted(tab, selector, trace):
    """The x and y of a trace, after the two that draw gaps (0) and alarms (1)."""
    return tab.locator(selector).first.evaluate("(node, at) => [node.data[at].x, node.data[at].y]", trace)


def test_a_virtual_board_s_fault_shows_live_and_in_the_report_of_its_recording(tab, tmp_path):
    command = [
        sys.executable,
        "-c",
        "from isapca_host.cli import main; main()",
        "stream",
        "--plot",
        "--record",
        "run.rec",
    ]
    # The command must not open the real browser of whoever runs the tests.
    environment = {**os.environ, "BROWSER": f"{sys.executable} -c '' %s"}
    plant = Plant(fault_at=1200, fault_rows=None, fault_channel="vibration_y")
    with (
        VirtualBoard.of(plant).serve(speed=20) as port,
        subprocess.Popen([*command, port], cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as stream,
    ):
        try:
            tab.goto(next(found[0] for line in stream.stderr if (found := re.search(r"http://\S+", line))))
            expect(tab.locator("#events")).to_contain_text("Alarm on vibration_y")
            expect(tab.locator("#tiles dd").first).to_have_text("Alarm")
            expect(tab.locator("#tiles dd").nth(3)).to_have_text(re.compile(r"\d"))
            expect(tab.locator("#tiles dd").last).to_have_text("0")
            expect(tab.locator(".strip h3").first).to_contain_text("vibration_ymm/s")
            expect(tab.locator("#loadings tbody th")).to_have_text(plant.names)
            assert 1.5 < np.median([y for y in plotted(tab, "#channels .plot", 2)[1] if y]) < 3.5
            assert max(filter(None, plotted(tab, "#monitor", 3)[1])) > 1
            assert len(plotted(tab, "#scores", 2)[1]) > 100
        finally:
            stream.terminate()
        assert "Alarm on vibration_y" in stream.stderr.read()
    assert main(["report", str(tmp_path / "run.rec")]) == 0
    tab.goto((tmp_path / "run.html").as_uri())
    expect(tab.locator("#events")).to_contain_text("Alarm on vibration_y")
    expect(tab.locator("#channels .point").first).to_be_visible()


def test_spikes_gaps_and_alarms_show_and_an_event_leads_to_its_moment(tab, blocks, tmp_path):
    values = np.random.default_rng(0).normal(size=(100_000, 5))
    values[12_345, 4] = 99
    slots = np.r_[0:60_000, 70_000:110_000]
    report = Report("run")
    for block in blocks(values, slots=slots):
        if 12_345 in block.slots:
            block.state, block.score = "alarm", 30
            report.put("pump", Event("alarm", 12_345, START + 123.45, {"score": 30, "channels": ["ch4"]}))
        report.put("pump", block)
    report.put("pump", Evidence(np.array([12_345]), np.array([START + 123.45]), np.full((1, 5), 42.0)))
    open_file(tab, tmp_path, report.html())
    expect(tab.locator("#channels bdi")).to_have_text(["ch4", "ch0", "ch1"])
    x, y = plotted(tab, "#channels .plot", 2)
    assert max(filter(None, y)) == 99 and y.count(None) == 2
    assert not any("08:10:00" < time[11:] < "08:11:40" for time in x)
    assert [time[11:19] for time in plotted(tab, "#monitor", 0)[0][1:3]] == ["08:09:59", "08:11:40"]
    assert plotted(tab, "#monitor", 1)[0][0][11:19] == "08:02:03"
    assert plotted(tab, "#channels .plot", 3) == [["2027-01-15 08:02:03.450"], [42]]

    tab.get_by_text("Alarm on ch4").click()
    expect(tab.locator("#channels bdi")).to_have_text(["ch4"])
    assert plotted(tab, "#channels .plot", 2)[1][:-1] == values[12_064:12_576, 4].astype(np.float32).tolist()
    tab.get_by_text("UTC").click()
    expect(tab.locator("#events time")).to_have_text("2027-01-15 13:32:03")


def test_a_fleet_of_wide_boards_can_be_browsed_and_zoomed_until_the_stream_ends(tab, blocks):
    with LivePage() as live:
        tab.goto(live.url)
        expect(tab.get_by_text("Waiting for the first rows")).to_be_visible()
        for number in range(16):
            state = "alarm" if number == 7 else "watching"
            for block in blocks(np.full((640, 128), float(number)), period=0.1, state=state, bounds=np.full(128, 0.5)):
                live.put(f"board{number}", block)
        live.health("board7", Health(rows=640, bytes=1280, lost_frames=3))
        expect(tab.locator("#boards button")).to_have_count(16)
        tab.locator("#boards .alarm").click()
        expect(tab).to_have_title("Alarm · board7 · ISAPCA")
        expect(tab.locator("#tiles dd")).to_have_text(["Alarm", "0", "640", "\N{EN DASH}", "2.00", "3"])
        tab.locator("#loadings").get_by_text("ch127").click()
        expect(tab.locator(".strip").last).to_contain_text("within ±0.5")
        expect(tab.locator(".strip bdi").last).to_have_text("ch127")
        assert set(plotted(tab, ".strip:last-child .plot", 2)[1]) == {7, None}
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")

        tab.locator("#monitor").scroll_into_view_if_needed()
        box = tab.locator("#monitor .nsewdrag").bounding_box()
        tab.mouse.move(box["x"] + box["width"] / 4, box["y"] + 30)
        tab.mouse.down()
        tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + 30, steps=3)
        tab.mouse.up()
        expect(tab.get_by_text("Reset zoom")).to_be_visible()
        assert tab.evaluate("choice.span") == pytest.approx([START + 63.9 - 45, START + 63.9 - 30], abs=1)
        tab.get_by_text("Reset zoom").click()
        expect(tab.get_by_text("Reset zoom")).to_be_hidden()
    expect(tab.get_by_text("The stream has ended")).to_be_visible()
    expect(tab.locator("#loadings tbody tr")).to_have_count(128)


def test_names_stay_text(tab, blocks, hostile_names, tmp_path):
    report = Report(hostile_names[0])
    block = next(blocks(np.ones((32, 5)), hostile_names, start=0))
    block.schema.units = hostile_names[::-1]
    report.put(hostile_names[1], block)
    report.put(hostile_names[1], Event("alarm", 0, 0, {"score": 2, "channels": hostile_names[:3]}))
    open_file(tab, tmp_path, report.html())
    expect(tab.locator("#channels bdi")).to_have_text(hostile_names[:3])
    expect(tab.locator("#loadings tbody th")).to_have_text(hostile_names)
    expect(tab.locator("#events")).to_contain_text("{} (score 2.00; next to blame: {}, {})".format(*hostile_names))
    expect(tab.locator("#boards")).to_have_text(hostile_names[1])
    assert tab.title() == f"{hostile_names[0]} · ISAPCA" and tab.locator("img, b").count() == 0


def test_the_loadings_page_says_what_changed(tab, hostile_names, tmp_path):
    saved = Loadings("monday", hostile_names, ["V"] * 5, np.eye(2, 5), np.zeros(5), np.full(5, 2.0))
    now = replace(saved, components=np.array([[0, -1, 0, 0, 0], [0.8, 0, 0, 0, 0.6]]), mean=np.array([0, 0, 0, 6, 0]))
    open_file(tab, tmp_path, loadings_page(now, saved))
    expect(tab.locator("#findings li").last).to_contain_text("z2 was z1 and has turned 37°, most in __proto__ (+0.60)")
    expect(tab.locator("#loadings tbody th")).to_have_text(hostile_names)
    expect(tab.locator("#loadings tbody tr").last.locator("td")).to_have_text(["", ".60", "", "", "", ".60"])
    expect(tab.locator("#levels tr").nth(1)).to_contain_text("a/b/+/#V+3.0")
    assert tab.locator("img").count() == 0


def test_a_page_from_another_origin_cannot_read_the_data_even_with_the_address(browser, tmp_path):
    other = browser.new_page()
    with LivePage() as live:
        open_file(other, tmp_path, "<title>another site</title>")
        read = "url => fetch(url + 'data').then((answer) => answer.text(), () => 'refused')"
        assert other.evaluate(read, live.url) == "refused"
        other.goto(live.url)
        assert other.evaluate(read, live.url) == '{"boards": []}'
    other.close()

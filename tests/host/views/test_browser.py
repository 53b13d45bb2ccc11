"""The pages in headless Chromium."""

import os
import re
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from isapca import ISAPCA
from isapca_host import read_recording, save_model
from isapca_host.cli import main
from isapca_host.items import Block, Event, Evidence, Gap, Health
from isapca_host.views import LivePage, Loadings, Report, live, loadings_page, status
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant

expect.set_options(timeout=90_000)
START = 1.8e9  # 2027-01-15 08:00:00 UTC
HOUR = 3600


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """However slow the machine, no board falls silent and no tab is given up unasked."""
    for module, name in (status, "_SILENT_SECONDS"), (live, "_AWAY_SECONDS"), (live, "_HANDOVER_SECONDS"):
        monkeypatch.setattr(module, name, 90)


# Playwright keeps an event loop running in this thread, so it must not outlive the module.
@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser", "google-chrome"))


@pytest.fixture
def tab(browser, request):
    """Fails the test on any script error, and on any request that is not for this machine."""
    options = {"viewport": {"width": 1280, "height": 900}, "timezone_id": "Europe/Berlin"}
    page = browser.new_page(**options | getattr(request, "param", {}))
    page.set_default_timeout(90_000)
    # The page waits for its server without a limit, until a test calls `giveUp`.
    page.add_init_script("""AbortSignal.timeout = () => {
        const request = new AbortController();
        window.giveUp = () => request.abort(new DOMException("", "TimeoutError"));
        return request.signal;
    }""")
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


def axis(tab, selector="#scores"):
    return tab.locator(selector).evaluate("node => node.layout.xaxis.range")


def spans(tab, trace):
    """The grey (0) or red (1) bands, in seconds from START."""
    x = plotted(tab, "#scores", trace)[0]
    return np.subtract([x[0::6], x[2::6]], START).T.round(3).tolist()


def state(tab):
    return tab.locator("#tiles dd").first


def put(page, items, board="pump"):
    for item in items:
        page.put(board, item)


def alarm(slot, channel, **details):
    return Event("alarm", slot, START + slot / 100, {"score": 2, "channels": [channel], **details})


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_file_s_page_outlasts_its_data_and_has_the_last_alarm_and_the_saved_model_s_scores(tab, tmp_path):
    plant = Plant(rows=1400, fault_at=1300, fault_rows=None, fault_channel="vibration_y")
    pca = ISAPCA(2).partial_fit(Plant(1, 600).read()).flush()
    save_model(tmp_path / "model.json", pca, plant.names, plant.units)
    # In the place of the browser, a program prints its command line.
    environment = {**os.environ, "BROWSER": f"{sys.executable} -c 'import sys; print(sys.argv[1])' %s"}
    command = [sys.executable, "-c", "import sys; from isapca_host.cli import main; sys.exit(main())", "stream"]
    command += ["--plot", "--record", "run.rec", "--model", "model.json", "--events", "events.csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        VirtualBoard.of(plant).serve(speed=None) as port,
        subprocess.Popen([*command, port], cwd=tmp_path, env=environment, **pipes) as stream,
    ):
        try:
            url = next(found[0] for line in stream.stderr if (found := re.search(r"http://\S+", line)))
            opened = stream.stdout.readline().strip()
            assert urlsplit(url).path not in opened and not Path(urlsplit(opened).path).parent.stat().st_mode & 0o077
            assert any("served until Ctrl-C" in line for line in stream.stderr)
            assert "Alarm on vibration_y" in (tmp_path / "events.csv").read_text()
            tab.goto(opened)
            expect(tab.locator("#tiles dd")).to_have_text(["Ended", "1", "1,400", "\N{EN DASH}", re.compile("."), "0"])
            expect(tab).to_have_title("Ended · virtual · ISAPCA")
            expect(tab.locator("#about")).to_contain_text("runs as fast as it can")
            expect(tab.locator("#events")).to_contain_text("Alarm on vibration_y")
            expect(tab.locator(".strip h3").first).to_contain_text("vibration_ymm/s")
            expect(tab.locator("#loadings tbody th")).to_have_text(plant.names)
            exact = np.array(tab.locator("#readings td:nth-child(2)").all_text_contents(), np.float32)
            assert len(exact) == 16 and np.isin(exact, plant.read()[1250:, 8].astype(np.float32)).all()

            tab.get_by_text("Alarm on vibration_y").click()
            expect(tab.get_by_text("Reset zoom")).to_be_visible()
            expect(tab.locator("#basis")).to_contain_text("saved model")
            blocks = [item for item in read_recording(tmp_path / "run.rec") if isinstance(item, Block)]
            times, values = (np.concatenate([getattr(block, part) for block in blocks]) for part in ("times", "values"))
            scores = np.linalg.lstsq(pca.components_.T, ((values - pca.mean_) / pca.scale_).T)[0]
            assert tab.locator("#legend button").count() == 2
            for number, wanted in enumerate(scores):
                x, y = (part[:-1] for part in plotted(tab, "#scores", 2 + number))
                assert len(x) > 300
                np.testing.assert_allclose(y, wanted[np.searchsorted(times, x)], atol=1e-3)
        finally:
            stream.send_signal(signal.SIGTERM)
        assert stream.wait(90) == 0 and not Path(urlsplit(opened).path).exists()
    assert main(["report", str(tmp_path / "run.rec")]) == 0
    tab.goto((tmp_path / "run.html").as_uri())
    expect(tab.locator("#events")).to_contain_text("Alarm on vibration_y")
    expect(tab.locator("#about")).to_contain_text("Streamed from “virtual”, recorded in run.rec")
    expect(tab.locator("#channels .point").first).to_be_visible()


def test_a_tab_gets_the_last_rows_of_a_stream_that_ends_and_goes_on_working(tab, blocks):
    rows = list(blocks(np.arange(20_000.0)[:, None]))
    with LivePage() as page:
        put(page, rows[:10])
        with tab.expect_response(re.compile("/states")):
            tab.goto(page.url)
        expect(state(tab)).to_have_text("Watching")
        put(page, [*rows[10:100], alarm(3190, "ch0"), *rows[100:], alarm(19_990, "ch0")])
    expect(tab.locator("#tiles dd")).to_have_text(["Ended", "2", "20,000", "\N{EN DASH}", "\N{EN DASH}", "0"])
    expect(tab.locator("#source")).to_have_text("ended")
    tab.get_by_text("Alarm on ch0").last.click()
    expect(tab.locator(".strip > small")).to_have_text("2,944 to 3,455")
    tab.get_by_text("All", exact=True).click()
    expect(tab.locator(".strip > small")).to_have_text("0 to 19,999")
    assert axis(tab)[0] == START and spans(tab, 0)[0][0] == 199.99


def test_silence_is_said_and_drawn_whether_the_board_or_the_stream_stops(tab, blocks):
    with LivePage() as page:
        put(page, blocks(np.zeros((64, 2)), period=HOUR))
        tab.goto(page.url)
        expect(state(tab)).to_have_text("Watching")
        page.put("pump", Event("link", 0, START, {"text": "COM3 is silent", "silent": True}))
        expect(state(tab)).to_have_text("Silent")
        expect(tab.locator("#boards")).to_have_text("pump Silent")
        expect(tab.locator("#scores .annotation")).to_have_text("Silent")
        assert spans(tab, 0) == [[63 * HOUR, pytest.approx(axis(tab)[1] - START)]]
        page.put("pump", Event("link", 0, START, {"text": "COM3 is back", "silent": False}))
        expect(state(tab)).to_have_text("Watching")

        for failure, word in (lambda route: tab.evaluate("giveUp()"), "Silent"), (lambda route: route.abort(), "Ended"):
            tab.route(re.compile("/states"), failure)
            expect(state(tab)).to_have_text(word)
            expect(tab).to_have_title(f"{word} · pump · ISAPCA")
            expect(tab.get_by_text("All", exact=True)).to_be_disabled()
            assert len(plotted(tab, "#scores", 2)[1]) == 65
        tab.unroute_all(behavior="ignoreErrors")
        expect(state(tab)).to_have_text("Watching")


def test_a_hidden_tab_whose_timers_never_fire_gets_an_alarm_in_its_title(tab, blocks):
    tab.add_init_script("Object.defineProperty(document, 'hidden', {value: true}); window.setTimeout = () => {}")
    with LivePage() as page:
        put(page, blocks(np.zeros((32, 2))), "fan")
        tab.goto(page.url)
        expect(tab).to_have_title("fan · ISAPCA")
        put(page, blocks(np.zeros((32, 2)), state="alarm"))
        expect(tab).to_have_title("Alarm · pump · ISAPCA")


def test_a_fast_board_that_restarts_follows_on_after_a_gap_and_each_unit_has_its_plot(tab, blocks, tmp_path):
    report = Report("run")
    for boot, unit in (1, "bar"), (2, "kPa"):
        rows = list(blocks(np.full((320, 1), 100.0**boot), boot=boot, start=START + boot - 1))
        rows[0].schema.speed, rows[0].schema.units = 50, [unit]
        put(report, [rows[0].schema, *rows, Gap(320, rows[-1].times[-1], None, "restart")])
    open_file(tab, tmp_path, report.html())
    expect(tab.locator("#about")).to_contain_text("50 times the speed of life")
    expect(tab.locator("#events")).to_contain_text("from here they are shown 3 s later")
    assert spans(tab, 0) == [[3.19, 3.51]]
    expect(tab.locator(".strip h3 small")).to_have_text(["bar", "kPa"])
    expect(tab.locator(".strip > small")).to_have_text(["100 to 100", "10,000 to 10,000"])


def test_chosen_channels_outlast_an_alarm_another_board_and_a_reload(tab, blocks):
    names = tab.locator("#channels bdi")
    with LivePage() as page:
        put(page, [*blocks(np.zeros((64, 13))), alarm(40, "ch5")], "a")
        put(page, blocks(np.zeros((64, 13))), "b")
        put(page, blocks(np.zeros((64, 2)), ["x", "y"]), "c")
        tab.goto(page.url)
        expect(names).to_have_text(["ch5", "ch0", "ch1"])
        tab.locator("#add").press_sequentially("ch12")
        tab.keyboard.press("Enter")
        expect(names).to_have_text(["ch5", "ch0", "ch1", "ch12"])
        tab.locator(".strip button").first.click()
        expect(names).to_have_text(chosen := ["ch0", "ch1", "ch12"])
        tab.get_by_text("Alarm on ch5").click()
        expect(names).to_have_text(["ch5", *chosen])
        tab.get_by_role("button", name="c", exact=True).click()
        expect(names).to_have_text(["x", "y"])
        tab.locator(".strip button").first.click()
        expect(names).to_have_text(["y"])
        tab.get_by_role("button", name="b", exact=True).click()
        expect(names).to_have_text(chosen)
        tab.reload()
        expect(tab).to_have_title("b · ISAPCA")
        expect(names).to_have_text(chosen)


@pytest.mark.parametrize("tab", [{"viewport": {"width": 390, "height": 700}, "has_touch": True}], indirect=True)
def test_on_a_phone_a_swipe_over_a_plot_scrolls_and_long_names_are_whole(tab, blocks, tmp_path):
    names = [f"plant_north/line_2/extruder_barrel_heater_zone_temperature_{number}" for number in range(3)]
    report = Report("run")
    for name in names:
        put(report, blocks(np.zeros((64, 3)), names), name)
    open_file(tab, tmp_path, report.html())
    expect(tab.locator("#loadings tbody th")).to_have_text(names)
    cut = "nodes => nodes.some((node) => node.scrollWidth > node.clientWidth)"
    assert not tab.locator("html, .board, #loadings th, #loadings th *, .strip h3").evaluate_all(cut)
    tab.locator("#monitor").evaluate("node => node.scrollIntoView({block: 'center'})")
    tab.evaluate(
        "y => addEventListener('scroll', () => scrollY > y && (document.title = 'scrolled'))", tab.evaluate("scrollY")
    )
    touch = tab.context.new_cdp_session(tab)
    for kind, step in ("touchStart", 0), *(("touchMove", step) for step in range(1, 8)):
        points = [{"x": 150 + 8 * step, "y": 340 - 20 * step}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(tab).to_have_title("scrolled")
    assert tab.evaluate("choice.span") is None


def test_local_time_is_right_on_both_sides_of_a_change_of_the_clocks(tab, blocks, tmp_path):
    change = 1824944400  # 2027-10-31 01:00 UTC, when Berlin goes from 03:00 back to 02:00
    report = Report("run")
    put(report, blocks(np.zeros((300, 1)), start=change - 2.5 * HOUR, period=60))
    put(report, (Event("paused", 0, change + hours * HOUR) for hours in (-2, 2)))
    open_file(tab, tmp_path, report.html())
    expect(tab.locator("#events time")).to_have_text(["2027-10-31 03:00:00", "2027-10-30 23:00:00"])
    tab.get_by_text("UTC").click()
    expect(tab.locator("#events time")).to_have_text(["2027-10-31 04:00:00", "2027-10-31 01:00:00"])
    expect(tab.locator("#scores .xtick")).to_contain_text(["01:00", "02:00", "02:00", "03:00", "04:00"])


def test_spikes_gaps_and_alarms_show_and_an_event_leads_to_its_moment(tab, blocks, tmp_path):
    values = np.random.default_rng(0).normal(size=(100_000, 5))
    values[12_345, 4] = 99
    slots = np.r_[0:60_000, 70_000:110_000]
    report = Report("run")
    for block in blocks(values, slots=slots):
        if 12_345 in block.slots or 12_360 in block.slots:
            block.state, block.score = "alarm", 30
        report.put("pump", block)
        if 12_345 in block.slots:
            report.put("pump", alarm(12_345, "ch4", why="high", value=42, expected=[-2.5, 3]))
        if 12_400 in block.slots:
            report.put("pump", replace(alarm(12_410, "ch4", cause="recovered", rows=65, peak=30), kind="alarm_end"))
    for slot in 12_344, 12_345:
        report.put("pump", Evidence(np.array([slot]), np.array([START + slot / 100]), np.full((1, 5), slot / 10)))
    open_file(tab, tmp_path, report.html())
    expect(tab.locator("#channels bdi")).to_have_text(["ch4", "ch0", "ch1"])
    x, y = plotted(tab, "#channels .plot", 2)
    assert max(filter(None, y)) == 99 and y.count(None) == 2
    assert not any(600 < time - START < 700 for time in x)
    assert spans(tab, 0) == [[599.99, 700]] and spans(tab, 1) == [[123.45, 124.1]]
    assert plotted(tab, "#channels .plot", 3)[0] == [START + 123.44, START + 123.45]
    assert plotted(tab, "#channels .plot", 4) == [[START + 123.45] * 2, [-2.5, 3]]
    expect(tab.locator(".gauge-labels span")).to_have_text(["Expected -2.5 to 3.0 V", "Median 42.0 V"])
    expect(tab.locator("#readings tbody th")).to_have_text(["08:02:03.440", "08:02:03.450"])
    expect(tab.locator("#readings .raised td")).to_have_text(["1234.5"] * 3)

    tab.get_by_text("Alarm on ch4").click()
    expect(tab.get_by_text("Reset zoom")).to_be_visible()
    assert plotted(tab, "#channels .plot", 2)[1][:-1] == values[12_096:12_608, 4].astype(np.float32).tolist()


def test_a_fleet_of_wide_boards_can_be_browsed_and_zoomed_until_the_stream_ends(tab, blocks):
    with LivePage() as page:
        tab.goto(page.url)
        expect(tab.get_by_text("Waiting for the first rows")).to_be_visible()
        for number in range(16):
            state = "alarm" if number == 7 else "watching"
            for block in blocks(np.full((640, 128), float(number)), period=0.1, state=state, bounds=np.full(128, 0.5)):
                page.put(f"board{number}", block)
        page.health("board7", Health(rows=640, bytes=1280, lost_frames=3))
        expect(tab.locator("#boards button")).to_have_count(16)
        expect(tab.locator("#boards button").first).to_have_text("board7 Alarm")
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
    expect(tab.locator("#boards bdi")).to_have_text(hostile_names[1])
    assert tab.title() == f"{hostile_names[0]} · ISAPCA" and tab.locator("img, bdi *, #events b").count() == 0


def test_the_loadings_page_says_what_changed(tab, hostile_names, tmp_path):
    saved = Loadings("monday", hostile_names, ["V"] * 5, np.eye(2, 5), np.zeros(5), np.full(5, 2.0))
    now = replace(saved, components=np.array([[0, -1, 0, 0, 0], [0.8, 0, 0, 0, 0.6]]), mean=np.array([0, 0, 0, 6, 0]))
    open_file(tab, tmp_path, loadings_page(now, saved))
    expect(tab.locator("#findings li").last).to_contain_text("z2 was z1 and has turned 37°, most in __proto__ (+0.60)")
    expect(tab.locator("#loadings tbody th")).to_have_text(hostile_names)
    expect(tab.locator("#loadings tbody tr").last.locator("td")).to_have_text(["", ".60", "", "", "", ".60"])
    expect(tab.locator("#changed tr").nth(1)).to_contain_text("a/b/+/#Its mean rose from 0.0 to 6.0 V3.0")
    assert tab.locator("img").count() == 0


def test_a_page_from_another_origin_cannot_read_the_data_even_with_the_address(browser, tmp_path):
    other = browser.new_page()
    with LivePage() as page:
        open_file(other, tmp_path, "<title>another site</title>")
        read = "url => fetch(url + 'data').then((answer) => answer.text(), () => 'refused')"
        assert other.evaluate(read, page.url) == "refused"
        other.goto(page.url)
        assert other.evaluate(read, page.url) == '{"boards": []}'
    other.close()

"""Scores in the fixed basis of a saved model, through each way of asking for them."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from isapca import ISAPCA
from isapca_host import Stream, UserError, load_model, read_recording, replay, save_model
from isapca_host.cli import main
from isapca_host.items import Block, Model, Schema
from isapca_host.mqtt.messages import Messages
from isapca_host.storage.basis import FixedBasis
from isapca_host.storage.modelfile import NamedModel
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant

PLANT = Plant(0, 320)
CHOSEN = [7, 2, 9, 0, 4, 5]
NAMES, UNITS = ([texts[j] for j in CHOSEN] for texts in (PLANT.names, PLANT.units))
SCORES = ["z1", "z2"]


@pytest.fixture(scope="module")
def pca():
    return ISAPCA(2).partial_fit(Plant(1, 640).read()[:, CHOSEN])


@pytest.fixture(autouse=True)
def saved(pca, tmp_path, monkeypatch):
    """A model of some of the plant's channels, in another order, and a recording of them all."""
    monkeypatch.chdir(tmp_path)
    save_model("model.json", pca, NAMES, UNITS)
    replay(PLANT, record="run.rec")


def expected(values):
    pca = load_model("model.json").pca
    scaled = (np.asarray(values, float)[:, CHOSEN] - pca.mean_) / pca.scale_
    return np.linalg.lstsq(np.transpose(pca.steady_components_), scaled.T)[0].T


def blocks_of(*paths, **options):
    return [item for item in read_recording(*paths, **options) if isinstance(item, Block)]


@pytest.mark.parametrize("max_error", [None, 0.01])
def test_only_the_scores_and_their_model_change(max_error):
    replay(PLANT, max_error=max_error, record="run.rec", force=True)
    [model] = [item for item in read_recording("run.rec", model="model.json") if isinstance(item, Model)]
    assert not np.delete(model.components, CHOSEN, axis=1).any()
    for fixed, own in zip(blocks_of("run.rec", model=load_model("model.json")), blocks_of("run.rec"), strict=True):
        np.testing.assert_allclose(fixed.scores, expected(own.values), atol=1e-4)
        np.testing.assert_array_equal(fixed.values, own.values)
        np.testing.assert_array_equal(fixed.board_model.scale, own.model.scale)
        assert fixed.error == own.error


def test_stream_and_decode_agree_and_the_recording_keeps_the_boards_scores(capsys):
    with VirtualBoard.of(PLANT).serve(None) as port:
        assert main(["stream", port, "--model", "model.json", "--record", "live.rec"]) == 0
    streamed = capsys.readouterr().out
    assert main(["decode", "live.rec", "--scores", "--model", "model.json"]) == 0
    assert capsys.readouterr().out == streamed
    rows, own = pd.read_csv(io.StringIO(streamed)), blocks_of("live.rec")
    np.testing.assert_allclose(rows[SCORES], expected(np.vstack([block.values for block in own])), atol=1e-4)
    assert set(rows.model) == {-1} and own[0].scores.shape[1] == 4


def test_the_report_shows_the_files_loadings(tmp_path):
    assert main(["report", "run.rec", "--model", "model.json"]) == 0
    loadings = blocks_of("run.rec", model="model.json")[0].model.components.round(4).tolist()
    assert json.dumps(loadings).replace(" ", "") in (tmp_path / "run.html").read_text("utf-8").replace(" ", "")


def test_mqtt_retains_the_one_model_and_says_what_the_error_is_measured_in():
    messages, fixed = Messages("isapca", "pump"), blocks_of("run.rec", model="model.json")
    pairs = [messages.block(block) for block in fixed]
    assert len({id(model) for _, model in pairs}) == 1
    scores, model = (json.loads(message.payload) for message in pairs[-1])
    np.testing.assert_allclose(np.array(model["mean"])[CHOSEN], load_model("model.json").pca.mean_)
    np.testing.assert_allclose(scores["scores"], expected(scores["values"]), atol=1e-3)
    np.testing.assert_allclose(scores["error_scale"], blocks_of("run.rec")[-1].model.scale)
    assert scores["estimate"] and scores["model"] == model["model"] == -1


@pytest.mark.parametrize(
    ("names", "units", "cause"),
    [
        (["speed", *NAMES[1:]], UNITS, "lacks: 'speed'"),
        (NAMES, ["furlong", *UNITS[1:]], "'furlong' in other.json"),
        ([NAMES[1], *NAMES[1:]], UNITS, "a name of its own"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_and_leaves_no_file(pca, tmp_path, capsys, names, units, cause):
    save_model("other.json", pca, names, units)
    before = set(tmp_path.iterdir())
    with VirtualBoard.of(PLANT).serve(None) as port:
        for words in ["decode", "run.rec"], ["stream", port]:
            assert main([*words, "--model", "other.json", "--out", "out.csv"]) == 1
            assert cause in capsys.readouterr().err
        with Stream(port) as stream:
            assert sum(len(block.slots) for block in stream.blocks()) == 320
    assert set(tmp_path.iterdir()) == before


def test_a_unit_that_is_not_given_matches_and_a_repeated_name_does_not(pca):
    basis = FixedBasis(NamedModel(pca, NAMES, [""] * 6))
    schema = Schema("pump", 1, PLANT.names, PLANT.units, 1)
    assert basis.columns(schema) == CHOSEN
    with pytest.raises(UserError, match="more than one"):
        basis.columns(replace(schema, names=[*NAMES, NAMES[0]]))
    with pytest.raises(UserError, match="learned nothing"):
        FixedBasis(NamedModel(ISAPCA(2), NAMES, UNITS))


def test_a_board_that_does_not_fit_leaves_the_others_streaming():
    other = VirtualBoard([np.zeros((64, 4))], list("abcd"), [""] * 4, 0.1, {"k": 1})
    with (
        VirtualBoard.of(PLANT).serve(None) as one,
        other.serve(None) as two,
        Stream(one, two, model="model.json") as stream,
    ):
        assert sum(len(block.scores) for block in stream.blocks()) == 320
    assert "lacks" in str(stream.links[1].error)


def test_the_basis_holds_when_the_mode_changes_in_mid_stream():
    with VirtualBoard.of(Plant(0)).serve(20) as port, Stream(port, model="model.json") as stream:
        before = next(stream.blocks())
        assert main(["set", "max_error=0.01"]) == 0
        after = next(block for block in stream.blocks() if block.bounds is not None)
    for block in before, after:
        np.testing.assert_allclose(block.scores, expected(block.values), atol=1e-4)

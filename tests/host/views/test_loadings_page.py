import json

import numpy as np
import pytest

from isapca import ISAPCA
from isapca_host import save_model
from isapca_host.cli import main
from isapca_host.errors import UserError
from isapca_host.views.loadings import Loadings, compare
from isapca_sim.plant import Plant


def model(names, components):
    return Loadings(
        "m", list(names), [""] * len(names), np.array(components), np.zeros(len(names)), np.ones(len(names))
    )


def test_another_order_of_channels_or_components_and_another_sign_are_no_change():
    change = compare(model("abc", [[0.6, 0.8, 0], [0, 0, 1]]), model("cba", [[1, 0, 0], [0, -0.8, -0.6]]))
    assert [pair["saved"] for pair in change["pairs"]] == [1, 0]
    assert max(pair["degrees"] for pair in change["pairs"]) < 0.01 and not np.any(change["difference"])


def test_a_turn_is_measured_and_what_has_no_counterpart_is_named():
    turned = [np.cos(np.pi / 6), np.sin(np.pi / 6), 0]
    change = compare(model("abx", [turned]), model("aby", [[0, 0, 1], [1, 0, 0]]))
    assert change["pairs"] == [{"saved": 1, "degrees": pytest.approx(30)}]
    assert (change["added"], change["removed"], change["dropped"]) == (["x"], ["y"], [0])
    assert compare(model("ab", np.eye(2)), model("ab", [[0, 1]]))["pairs"][0] is None


def test_models_of_other_channels_are_not_compared():
    with pytest.raises(UserError, match="no channel name in common"):
        compare(model("a", [[1]]), model("b", [[1]]))


@pytest.fixture
def saved(tmp_path):
    def save(name, rows, units=None):
        save_model(tmp_path / name, ISAPCA(4).partial_fit(rows).flush(), Plant().names, units or Plant().units)
        return str(tmp_path / name)

    return save


def test_channels_are_ranked_by_their_change_in_level_scale_or_group(saved, capsys):
    rows, units = Plant(1, 4000, fault_at=None).read(), Plant().units
    monday, healthy = saved("monday.json", rows), saved("healthy.json", Plant(1, 5000, fault_at=None).read()[1000:])
    assert main(["loadings", healthy, "--against", monday]) == 0
    assert "No channel has changed much" in capsys.readouterr().out
    rows[:, 0] = rows[:, 0].mean() + (rows[:, 0] - rows[:, 0].mean()) / 10
    rows[:, 4] += 1.5 * rows[:, 4].std()
    rows[:, 8] = np.random.default_rng(0).permutation(rows[:, 8])
    rows[:, 11], units[11] = 1000 * rows[:, 11], "mV"
    assert main(["loadings", saved("friday.json", rows, units), "--against", monday, "--json"]) == 0
    changes = {change["name"]: change for change in json.loads(capsys.readouterr().out)["changes"][:4]}
    assert next(iter(changes)) == "flow" and changes["flow"]["scale"] == pytest.approx(np.log2(10), abs=0.3)
    assert changes["bearing_temp"]["level"] == pytest.approx(1.5, abs=0.2)
    assert changes["vibration_y"]["text"].startswith("it moves less with vibration_")
    assert changes["control_voltage"]["text"] == "its unit was V and is mV"


def test_a_name_of_no_known_format_is_refused(saved, tmp_path, capsys):
    assert main(["loadings", saved("model.json", Plant(1, 100).read()), "--out", str(tmp_path / "x.png")]) == 1
    assert ".html" in capsys.readouterr().err and not (tmp_path / "x.png").exists()

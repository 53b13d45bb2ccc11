import numpy as np
import pytest

from isapca_host.errors import UserError
from isapca_host.views.loadings import Loadings, compare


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

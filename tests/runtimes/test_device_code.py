"""The device code on the interpreters that boards run. A runtime that cannot be installed fails these tests."""

import pytest

from isapca_host.provision import payload
from tools import device_suite, package_json, runtimes
from tools.emulator import IMAGES


@pytest.mark.parametrize("runtime", ["wasm", "unix", *IMAGES])
@pytest.mark.parametrize("module", device_suite.modules())
def test_device_suite(module, runtime):
    with device_suite.suite(runtime) as run_module:
        reports = dict(run_module(module))
    assert {"wasm": {"arrays"}, "unix": {"integers"}}.get(runtime, set()) <= set(reports)
    for kernel_set, report in reports.items():
        assert "PASSED" in report and "FAILED" not in report, f"with the {kernel_set} kernels:\n{report}"


def test_the_lean_source_for_circuitpython_passes_the_device_suite():
    """WebAssembly stands in, because it too has ulab and no viper."""
    files = payload.circuitpython_library()
    assert b"micropython.viper" not in files["lib/isapca/wire/writer.py"]
    with device_suite.suite("wasm", compiled=False, files=files) as run_module:
        reports = [report for module in device_suite.modules() for _, report in run_module(module)]
    assert reports and all("PASSED" in report and "FAILED" not in report for report in reports), "".join(reports)


def test_a_failing_script_fails():
    for runtime in "wasm", "unix":
        with pytest.raises(runtimes.ScriptError, match="ZeroDivisionError"):
            runtimes.run(runtime, "1 / 0")


def test_the_heap_limit_is_real():
    with pytest.raises(runtimes.ScriptError, match="MemoryError"):
        runtimes.run("unix", "bytearray(200_000)", heap="128k")


@pytest.mark.parametrize("arch", ["armv6m", "armv7emsp", "xtensawin", "rv32imc"])
def test_every_device_file_compiles(arch):
    for name, path in {**payload.sources(), "main.py": payload.MAIN}.items():
        assert payload.precompile(name, path.read_bytes(), arch).startswith(b"M")


def test_package_json_lists_the_device_package():
    assert package_json.FILE.read_text() == package_json.content(), "run `python -m tools.package_json`"

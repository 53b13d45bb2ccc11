import pytest

from isapca_sim.datasets import open_dataset


@pytest.fixture
def load(tmp_path):
    def load(*contents, **options):
        paths = [tmp_path / f"{letter}.csv" for letter in "abc"[: len(contents)]]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        dataset = open_dataset(paths, **options)
        return dataset, dataset.read()

    return load

"""Scores in the one fixed basis of a saved model, whatever model the board has."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isapca_host.errors import UserError
from isapca_host.items import Block, Item, Model, Schema
from isapca_host.storage import matching
from isapca_host.storage.modelfile import NamedModel, load_model

NUMBER = -1  # No model that a board publishes has it.


@dataclass(kw_only=True)
class RescoredBlock(Block):
    """`model` and `scores` are the fixed basis's. The rest is as decoded, so `error` is in `board_model`'s scale."""

    board_model: Model


class FixedBasis:
    """A saved model's steady loadings, mean and scale. It keeps no state, so any number of boards may share it."""

    def __init__(self, model: NamedModel | Path | str) -> None:
        self._title = "the model" if isinstance(model, NamedModel) else str(model)
        saved = model if isinstance(model, NamedModel) else load_model(model)
        pca = saved.pca
        if not pca.n_samples_seen_:
            raise UserError(f"{self._title} has learned nothing yet")
        self._names, self._units = saved.names, saved.units
        self._components = np.array(pca.steady_components_, float)
        self._mean, self._scale = np.array(pca.mean_, float), np.array(pca.scale_, float)
        if not len(set(self._names)) == len(self._names) == len(self._units) == len(self._mean):
            raise UserError(f"{self._title} needs a name of its own and a unit for each of {len(self._mean)} channels")
        if not np.isfinite([*self._components, self._mean, self._scale]).all():
            raise UserError(f"{self._title} is damaged: it holds numbers that are not finite")

    def columns(self, schema: Schema) -> list[int]:
        """Where the board has each of the model's channels."""
        return matching.columns(self._title, self._names, self._units, schema)

    def for_board(self, block: Block) -> Model:
        """The basis in the board's order. Further channels get no loadings, and the board's own mean and scale."""
        columns = self.columns(block.schema)
        components = np.zeros((len(self._components), len(block.schema.names)))
        mean, scale = np.array(block.model.mean, float), np.array(block.model.scale, float)
        components[:, columns], mean[columns], scale[columns] = self._components, self._mean, self._scale
        return Model(NUMBER, components, mean, scale)


class Rescorer:
    """Puts one stream of items into a fixed basis. That takes the place of the board's models, once for each schema."""

    def __init__(self, basis: FixedBasis) -> None:
        self._basis = basis
        self._model: Model | None = None

    def rescore(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, Schema):
                self._basis.columns(item)  # A board that does not fit is refused before its first row.
                self._model = None
            if isinstance(item, Block):
                if self._model is None:
                    self._model = self._basis.for_board(item)
                    yield self._model
                block = RescoredBlock(**vars(item), board_model=item.model)
                block.model, block.scores = self._model, self._model.scores(item.values)
                yield block
            elif not isinstance(item, Model):
                yield item

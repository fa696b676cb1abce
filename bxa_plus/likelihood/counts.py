"""The likelihood of binned counts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bxa_plus.arrays import Array
from bxa_plus.errors import InputError
from bxa_plus.likelihood.background import Smooth, SmoothBackground
from bxa_plus.likelihood.background_curve import BackgroundSpectrum
from bxa_plus.likelihood.count_surface import CountSurface
from bxa_plus.likelihood.folding import FoldedModel, FunctionModel
from bxa_plus.likelihood.protocols import EXACT, Leaf, Precision, Surface
from bxa_plus.likelihood.reduction import Prediction
from bxa_plus.likelihood.statistics import Poisson, Wstat
from bxa_plus.storage.records import frozen_copy, record

# Below this, float32 keeps ln L to about 0.001.
MAX_ROUGH_COUNTS = 1e5
MAX_SIMULATED_COUNTS = 1e15


@record("segment")
class Segment:
    """The fitted bins of one spectrum, with their edges in `unit`."""

    label: str
    lo: Array
    hi: Array
    unit: str


@record("profiled-background")
class ProfiledBackground:
    """What wstat needs: the background region's exposure × area over the source region's, in each bin."""

    ratio: Array
    spectra: tuple[BackgroundSpectrum, ...]

    @cached_property
    def smooth(self) -> SmoothBackground:
        """The model that replicates are drawn from."""
        return SmoothBackground.learn(self.spectra, Smooth(level=0, tilt=0))


@record("counts-likelihood")
class CountsLikelihood:
    """`data` holds the counts of each segment in turn. With wstat, the background's counts follow."""

    data: Array
    segments: tuple[Segment, ...]
    model: FoldedModel | FunctionModel
    background: SmoothBackground | ProfiledBackground | None = None

    @property
    def is_profile(self) -> bool:
        return isinstance(self.background, ProfiledBackground)

    @property
    def background_size(self) -> int:
        return self.background.size if isinstance(self.background, SmoothBackground) else 0

    @property
    def shares_predictions(self) -> bool:
        """Whether one matrix product scores a prediction on many data sets."""
        return not self.is_profile

    def identity(self) -> dict[str, Any]:
        """What two problems must have in common for their evidences to compare."""
        treatment: Any = None
        if isinstance(self.background, SmoothBackground):
            treatment = self.background.curve, (self.background.spread**2).sum(axis=1)
        elif self.background is not None:
            treatment = self.background.ratio
        return {
            "background treatment": type(self.background).__name__,
            "bins": np.concatenate([edges for segment in self.segments for edges in (segment.lo, segment.hi)]),
            "counts": self.data,
            "background spectrum or scaling": treatment,
        }

    def leaves(self) -> list[Leaf]:
        return self.model.leaves()

    def without(self, shortcuts: Sequence[Leaf]) -> "CountsLikelihood":
        return replace(self, model=self.model.without(shortcuts))

    def suits_float32(self, data: Array) -> bool:
        return bool(data.sum() <= MAX_ROUGH_COUNTS)

    def _with_background(self, source: Prediction) -> Prediction:
        if not isinstance(background := self.background, SmoothBackground):
            return source
        return lambda theta: background.add_to(source(theta), theta)

    def predict(self, theta: Array) -> Array:
        return self._with_background(self.model)(theta)

    def statistic(self, data: Array, dtype: Any = np.float64) -> Poisson | Wstat:
        if isinstance(self.background, ProfiledBackground):
            return Wstat(data, self.background.ratio, dtype)
        return Poisson(data, dtype)

    def surfaces(self, precision: Precision, draws: Array) -> Callable[[Array], Surface]:
        source = self.model if precision == EXACT else self.model.reduced(draws, precision)
        predict = self._with_background(source)
        return lambda data: CountSurface(predict, self.statistic, data, precision.dtype)

    def simulate(self, theta: Array, rng: np.random.Generator) -> Array:
        expected = np.maximum(self.predict(theta), 0)
        if isinstance(self.background, ProfiledBackground):
            background = self.background.smooth.draw(len(theta), rng)
            expected = np.hstack([expected + background, background * self.background.ratio])
        if not (valid := (expected < MAX_SIMULATED_COUNTS).all(axis=1)).all():
            raise InputError(
                f"The model is NaN or predicts more than {MAX_SIMULATED_COUNTS:g} counts in a bin at the parameters "
                f"{theta[~valid][0].tolist()}, so nothing can be simulated there: narrow the priors."
            )
        return rng.poisson(expected)


def whole_counts(values: Any, what: str, cure: str) -> Array:
    """Counts as integers. A spectrum that was stored as a rate is a little off whole numbers."""
    values = np.asarray(values, dtype=float)
    rounded = np.round(values)
    if not (good := (rounded >= 0) & (np.abs(values - rounded) <= 1e-3 + 2e-7 * rounded)).all():
        raise InputError(f"{what} is not Poisson data: it holds {values[~good][0]:g} counts in one bin. {cure}")
    return frozen_copy(rounded)

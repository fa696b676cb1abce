"""What a population needs from one fit, kept apart from the full result so that it is quick to read."""

from bxa_plus.arrays import Array
from bxa_plus.priors import Prior
from bxa_plus.storage.records import record


@record("posterior")
class Posterior:
    """`values` has a column for each of `names`, and holds the rows of the result's `samples` in single precision.

    `priors` has those of the free parameters, and `fixed` the values of an AGN model's other parameters.
    """

    log_evidence: float
    reliable: bool
    names: tuple[str, ...]
    values: Array
    priors: dict[str, Prior]
    fixed: dict[str, float]

    @property
    def samples(self) -> dict[str, Array]:
        return dict(zip(self.names, self.values.T, strict=True))

"""What every stored object shares."""

import os

from bxa_plus.evidence.workers import is_follower
from bxa_plus.storage import hdf5


class Storable:
    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write an HDF5 file that `load` opens. Of the ranks that share a job under MPI, only the first writes."""
        if not is_follower(self):
            hdf5.write(path, self, overwrite)

    def __repr__(self) -> str:
        return str(self)

"""The area benchmark's tables and its folder of results, which lets a stopped run go on."""

import functools
import hashlib
import os
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from splits import in_bytes, mnist, named


class Store(NamedTuple):
    """`cache` has a folder for each kind of result. Delete one to measure that kind afresh."""

    data: Path
    cache: Path

    def table(self, name):
        """The same bytes for both sides."""
        return _table(self.data, name)

    def spread_rows(self, name, count):
        """Up to `count` test rows, evenly spaced."""
        rows = self.table(name)[1]
        return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]

    def path(self, kind, key):
        return self.cache / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:20]

    def get(self, kind, key, function, run=True):
        """The stored result. If there is none: that of `function`, or None unless `run`."""
        path = self.path(kind, key)
        if not path.exists():
            if not run:
                return None
            result, partial = function(), path.with_suffix(f".{os.getpid()}")
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(pickle.dumps(result))
            partial.replace(path)
        return pickle.loads(path.read_bytes())


@functools.cache
def _table(folder, name):
    return in_bytes(mnist(folder) if name == "MNIST" else named(folder, name.lower()))

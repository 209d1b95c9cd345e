"""A result's table as a DataFrame."""

from collections.abc import Collection
from typing import Any

import pandas as pd


class Frame(pd.DataFrame):
    """A key that applies to no trial is not listed, and is still a null column if asked for."""

    _metadata = ["idle_keys"]
    idle_keys: Collection[str] = ()

    @property
    def _constructor(self) -> "type[Frame]":
        return Frame

    def __getitem__(self, key: Any) -> Any:
        names = key if isinstance(key, list) else [key]
        idle = [n for n in names if isinstance(n, str) and n in self.idle_keys and n not in self]
        return self.assign(**dict.fromkeys(idle))[key] if idle else super().__getitem__(key)

"""Which column of a table is which."""

import difflib
import re
from collections.abc import Iterable, Sequence

from abl.data.columns import Column
from abl.data.spelling import folded
from abl.kb.errors import DataError
from abl.kb.values import listed


def heading(name: str) -> str:
    """The same for names that differ in letter case, spaces or underscores alone."""
    return folded(name).replace(" ", "").replace("_", "")


def letters(name: str) -> str:
    """Its heading without punctuation, which is the same for `Age (years)` and `age_years`."""
    return re.sub(r"\W", "", heading(name))


class Headers:
    """A table's columns, looked up by any of the `names` that mean something to us. The `loose`
    names, if they have no column otherwise, take one that differs in punctuation too."""

    def __init__(
        self, columns: Sequence[Column], names: Iterable[str], loose: Iterable[str] = ()
    ) -> None:
        self.columns, self.names, self.table = columns, set(names), columns[0].table
        self._known = set(map(heading, self.names))
        unmatched = set(map(heading, loose)) - {heading(column.name) for column in columns}
        self._alike: dict[str, list[Column]] = {}
        for column in columns:
            key = heading(column.name)
            if key not in self._known and letters(column.name) in unmatched:
                key = letters(column.name)
            self._alike.setdefault(key, []).append(column)

    @property
    def unknown(self) -> list[str]:
        """The names of the columns that mean nothing to us."""
        others = (alike for key, alike in self._alike.items() if key not in self._known)
        return [column.name for alike in others for column in alike if column.name]

    def find(self, name: str) -> Column | None:
        alike = self._alike.get(heading(name), [])
        found = [column for column in alike if column.name == name or column.name not in self.names]
        if len(found) > 1:
            shown = " and ".join(f"'{column.name}'" for column in found)
            raise DataError(
                f"{self.table}: the columns {shown} are duplicates; keep one for {name}"
            )
        if found and found[0].name != name:
            meant = sorted(other for other in self.names if heading(other) == heading(name))
            if len(meant) > 1:
                raise DataError(
                    f"{self.table}: the column '{found[0].name}' may mean {' or '.join(meant)}"
                )
        return found[0] if found else None

    def missing(self, names: Sequence[str], advice: str = "") -> DataError:
        spare = {heading(name): name for name in self.unknown}

        def with_near_misses(name: str) -> str:
            near = difflib.get_close_matches(heading(name), spare, n=2)
            return f"{name} (is it {' or '.join(repr(spare[n]) for n in near)}?)" if near else name

        wanted = [with_near_misses(name) for name in names[:5]] + list(names[5:])
        present = [repr(column.name[:40]) for column in self.columns]
        return DataError(
            f"{self.table}: there is no column for {listed(wanted, 5)}. "
            f"Its columns are {listed(present)}. {advice}".strip()
        )

"""What the callers were told, and so what may be there at the end.

Everything that a call can change is a cell, such as a topic's retention or one queue of a vhost. A cell must end with
the value of a write that no acknowledged write began after. So a write that got no answer may or may not have
happened, and of two that overlap either may win.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

# `None` says that the thing does not exist.
Value = str | None
# What an unanswered call may have generated.
ANYTHING = "*"


class Cell(NamedTuple):
    kind: str
    namespace: str
    name: str
    part: str = ""


@dataclass(frozen=True)
class Write:
    value: Value
    began: float
    ended: float
    is_acknowledged: bool


class Model:
    def __init__(self) -> None:
        self.writes: dict[Cell, list[Write]] = defaultdict(list)

    def note(self, values: Mapping[Cell, Value], began: float, ended: float, is_acknowledged: bool) -> None:
        for cell, value in values.items():
            self.writes[cell].append(Write(value, began, ended, is_acknowledged))

    def allowed(self, cell: Cell) -> set[Value]:
        writes = [Write(None, 0, 0, True), *self.writes.get(cell, [])]
        last = max(write.began for write in writes if write.is_acknowledged)
        return {write.value for write in writes if write.ended >= last}

    def faults(self, where: str, found: Mapping[Cell, str]) -> list[str]:
        faults = []
        for cell in sorted({*self.writes, *found}):
            value, allowed = found.get(cell), self.allowed(cell)
            if value not in allowed and (value is None or ANYTHING not in allowed):
                faults.append(f"{' '.join(cell).strip()} is {value} {where}, and may be {sorted(allowed, key=str)}")
        return faults

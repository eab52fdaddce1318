"""The runs of every case so far, and their rows in Markdown."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

from contestants import Lochan, Run

MIB = 1 << 20
HEADER = """\
| Case | Contestant | Seconds | Range | Times lochan's | Peak MiB | Written MiB | Runs |
|---|---|--:|--:|--:|--:|--:|--:|"""


@dataclass
class Result:
    runs: list[Run] = field(default_factory=list)
    setback: str = ""  # why it has no time
    stopped_at: float = 0  # the limit, if that is why

    def seconds(self) -> list[float]:
        return [run.seconds for run in self.runs]

    def median(self) -> float:
        return statistics.median(self.seconds())

    def least_seconds(self) -> float:
        """The kindest figure for a peer that was stopped."""
        return min([*self.seconds(), self.stopped_at])

    def peak_mib(self) -> float:
        return max(run.peak_bytes for run in self.runs) / MIB

    def written_mib(self) -> float:
        return statistics.median(run.written_bytes for run in self.runs) / MIB

    def cells(self, own: "Result | None") -> list[str]:
        if self.setback:
            return [self.setback] + [""] * 5
        return [
            f"{self.median():.3f}",
            f"{min(self.seconds()):.2f} to {max(self.seconds()):.2f}",
            f"{self.median() / own.median():.2f}" if own and not own.setback else "",
            f"{self.peak_mib():.0f}",
            f"{self.written_mib():.1f}",
            str(len(self.runs)),
        ]


class Results:
    def __init__(self) -> None:
        self.cases: dict[str, Mapping[str, Result]] = {}

    def add(self, case: str, results: Mapping[str, Result]) -> list[str]:
        self.cases[case] = results
        own = results.get(Lochan.name)
        return [f"| {' | '.join([case, who, *results[who].cells(own)])} |" for who in results]

    def add_runs(self, case: str, runs: Mapping[str, list[Run]]) -> list[str]:
        return self.add(case, {who: Result(runs[who]) for who in runs})

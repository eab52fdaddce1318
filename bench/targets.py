"""The ratios that lochan must reach and aims for, as a table and a chart."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from results import Result, Results

NATIVE = ("delta-rs", "pyiceberg", "lance")
HUDI_RS = ("hudi-rs-5-logs", "hudi-rs-5-logs-streamed")
COPY_ON_WRITE = ("recent", "spread", "rewrite", "point", "uuids-random", "wide", "nested")
UPSERTS = (*COPY_ON_WRITE, "spark-gzip", "mor-spread", "record-upsert")
HEADER = """\
| Case | Ratio | Must reach | Aim | Measured | Holds |
|---|---|--:|--:|--:|---|"""


@dataclass(frozen=True)
class Target:
    """The figure of the best of `over`, divided by that of `under`."""

    case: str
    over: tuple[str, ...]
    must: float
    aim: float
    under: str = "lochan"
    figure: Callable[[Result], float] = Result.median
    scale: float = 1
    note: str = ""

    def margin(self, ratio: float, goal: float) -> float:
        """At least 1 if the goal is met. Where the aim is the lower number, less is better."""
        return goal / ratio if self.aim < self.must else ratio / goal


TARGETS = [
    Target("spread", ("re-encode",), 4, 6),
    Target("spread", ("re-encode",), 6, 10, under="lochan-deltas"),
    Target("rewrite", ("re-encode",), 2, 3),
    Target("uuids-random", ("re-encode",), 2, 3),
    Target("point", ("lochan",), 3, 1.5, under="copy"),
    *(Target(case, NATIVE, 3, 10) for case in COPY_ON_WRITE),
    Target("record-upsert", NATIVE, 2, 5),
    *(Target(case, ("hudi-spark",), 15, 50) for case in UPSERTS),
    *(Target(case, NATIVE, 1.5, 3) for case in ("load", "uuids-load", "indexed-load")),
    Target("csv-load", ("duckdb",), 1, 1.5),
    Target("scan-compacted", HUDI_RS, 2, 4, under="lochan-5-logs"),
    *(Target(case, ("lochan-1-thread",), 1.7, 1.9) for case in ("load", "spread")),
    *(
        Target(case, ("tenfold",), 1.3, 1.1, figure=figure, scale=scale, note=note)
        for case in ("scale-load", "scale-spread")
        for figure, scale, note in (
            (Result.median, 0.1, ", a row"),
            (Result.peak_mib, 1, ", in memory"),
        )
    ),
    Target("worn-scan", ("spliced",), 1.15, 1.05),
    Target("worn-scan", ("spliced",), 1.15, 1.05, figure=Result.written_mib, note=", in size"),
]


@dataclass(frozen=True)
class Outcome:
    target: Target
    label: str
    ratio: float
    is_bound: bool  # the peer was stopped, so the true ratio is higher

    @property
    def measured(self) -> str:
        return f"{'over ' * self.is_bound}{self.ratio:.2f}"

    @property
    def margin(self) -> float:
        return self.target.margin(self.ratio, self.target.must)


def judge(results: Results) -> list[Outcome]:
    """Leaves out a target whose contestants have no figure, and names a peer that failed."""
    outcomes = []
    for target in TARGETS:
        case = results.cases.get(target.case, {})
        under = case.get(target.under)
        ran = {who: case[who] for who in target.over if who in case}
        over = {who: target.figure(each) for who, each in ran.items() if not each.setback}
        over |= {who: each.least_seconds() for who, each in ran.items() if each.stopped_at}
        if under and not under.setback and over:
            best = min(over, key=over.__getitem__)
            ratio = target.scale * over[best] / target.figure(under)
            failures = "".join(f"; {who} failed" for who in ran if who not in over)
            label = f"{best} / {target.under}{target.note}{failures}"
            outcomes.append(Outcome(target, label, ratio, bool(ran[best].stopped_at)))
    return outcomes


def table(outcomes: list[Outcome]) -> Iterator[str]:
    yield from ("", HEADER)
    for each in outcomes:
        target = each.target
        must = f"{'at most ' * (target.aim < target.must)}{target.must:g}"
        verdict = "yes" if each.margin >= 1 else "not known" if each.is_bound else "**no**"
        if target.margin(each.ratio, target.aim) >= 1:
            verdict = "the aim too"
        cells = [target.case, each.label, must, f"{target.aim:g}", each.measured, verdict]
        yield f"| {' | '.join(cells)} |"


def chart(outcomes: list[Outcome]) -> str:
    """An SVG whose bars run from the mark that must be reached, on a logarithmic scale."""
    width, row, top, origin, doubling = 780, 20, 40, 500, 55
    height = top + row * len(outcomes) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    marks = {-2: "¼", -1: "½", 0: "must reach", 1: "2", 2: "4", 3: "8 times"}
    for power, name in marks.items():
        x = origin + power * doubling
        parts.append(f'<text x="{x}" y="24" text-anchor="middle">{name}</text>')
        parts.append(f'<path d="M{x} 30V{height}" stroke="{"#ddd" if power else "#333"}"/>')
    for number, each in enumerate(outcomes):
        y = top + number * row
        end = origin + doubling * min(max(math.log2(each.margin), -2.5), 4)
        colour = "#2b6cb0" if each.margin >= 1 else "#dd6b20"
        parts.append(f'<text x="8" y="{y + 12}">{each.target.case}: {each.label}</text>')
        parts.append(f'<path d="M{origin} {y}H{end:.0f}v14H{origin}z" fill="{colour}"/>')
        parts.append(f'<text x="{max(end, origin) + 5:.0f}" y="{y + 12}">{each.measured}</text>')
    return "\n".join([*parts, "</svg>", ""])

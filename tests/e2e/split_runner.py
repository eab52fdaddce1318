"""Runs split operations in this process, as a scheduler at its worst would."""

import random
from types import SimpleNamespace

import pyarrow as pa

from lochan import Table, _split
from lochan._request import Request

LAYOUT = {"key": "id", "partition": "p", "order_by": "ts"}
BUCKETS = {"index": "bucket", "buckets": 3}


def orders(ids, ts=1, parts="ab", **columns):
    ids = list(ids)
    fixed = {"id": ids, "p": [parts[key % len(parts)] for key in ids], "ts": [ts] * len(ids)}
    return pa.table({**fixed, "v": [f"{key} at {ts}" for key in ids], **columns})


def in_order(rows):
    return sorted(rows.to_pylist(), key=repr)


def rows_of(table, **keywords):
    return in_order(Table(table).scan(**keywords).to_arrow())


def begin(operation, table, parts=None, **keywords):
    like = None if parts is None else [part.schema for part in parts]
    accepted = SimpleNamespace(__annotations__=keywords)
    return _split.Split(Request(accepted, keywords), operation, table, like, len(parts or []))


class Runner:
    """Runs tasks in any order, some of them twice, and the last ones again after the end.

    `before` maps a stage to a function that is called once, before that stage's tasks run.
    `after` does likewise, each time that they have.
    """

    def __init__(self, seed=0, before=None, after=None):
        self.rng = random.Random(seed)
        self.before, self.after = dict(before or {}), dict(after or {})
        self.rounds = []
        self._last_runs = []

    def __call__(self, operation, table, parts=None, **keywords):
        parcels = {}
        with begin(operation, table, parts, **{"task_size": "4K", **keywords}) as split:
            for tasks in split.rounds():
                self.rounds.append((split.stage, len(tasks)))
                self.before.pop(split.stage, lambda: None)()
                self._last_runs = []
                for task in self.rng.sample(tasks, len(tasks)):
                    self._run(split, task, parts, parcels)
                self.after.get(split.stage, lambda: None)()
        return split.report

    def _run(self, split, task, parts, parcels):
        part = None if task.part is None else parts[task.part]
        arguments = (task.description, part, [parcels[number] for number in task.inputs])
        threads = self.rng.choice([[1], [3], [1, 3]])
        outcomes = [_split.run_task(*arguments, count) for count in threads]
        assert outcomes[0][1:] == outcomes[-1][1:]
        parcels.update(zip(task.outputs, outcomes[0][1:], strict=True))
        for outcome in reversed(outcomes):
            split.accept(outcome[0])
        self._last_runs.append(arguments)

    def run_stragglers(self):
        for arguments in self._last_runs:
            _split.run_task(*arguments, 1)


def scan_tasks(table, **keywords):
    with begin("scan", table, **{"task_size": "1K", **keywords}) as split:
        return [task.description for task in next(split.rounds())]


def scan(tasks):
    return pa.concat_tables(_split.scan_task(task, 1).to_arrow() for task in tasks)


def cut(rows, count):
    size = -(-len(rows) // count)
    return [rows.slice(start, size) for start in range(0, len(rows), size)]

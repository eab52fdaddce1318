"""The layer check finds each kind of include that it exists to forbid."""

import pytest
from check_layers import violations


@pytest.mark.parametrize(
    ("source", "include", "complaint"),
    [
        ("src/table/a.c", '"base/low.h"', None),
        ("src/base/a.c", "<stdio.h>", None),
        ("src/base/a.c", '"table/high.h"', "base may not include table"),
        ("src/base/a.c", "<table/high.h>", "base may not include table"),
        ("src/base/a.h", '"../table/high.h"', "base may not include table"),
        ("cli/a.c", '"../src/base/low.h"', "cli may not include base"),
        ("src/extra/a.c", "<stdio.h>", "src/extra is not a layer"),
    ],
)
def test_includes(tmp_path, source, include, complaint):
    files = {"src/base/low.h": "", "src/table/high.h": "", source: f"#include {include}\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = [complaint in line for line in violations(tmp_path)]
    assert found == ([True] if complaint else [])

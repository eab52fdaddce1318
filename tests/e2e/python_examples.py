"""The Python blocks of the documents."""

import re

from command import ROOT


def blocks_of(name):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / name).read_text(), re.MULTILINE | re.DOTALL)


def promised_output(block):
    """What the comments after its calls of print say."""
    return re.findall(r"^print\(.*\)  # (.*)", block, re.MULTILINE)

"""wheel_licences.py WHEEL FOLDER: copies a wheel, and adds the licences of what it bundles.

They come from the Debian packages that the libraries came from.
"""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

COMMON = Path("/usr/share/common-licenses")
# Its code is compiled in from a header.
INLINED = "xxhash.h"


def query(*arguments: str) -> str:
    try:
        return subprocess.check_output(["dpkg-query", *arguments], text=True)
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(f"dpkg knows nothing of {arguments[-1]}, so it has no licence") from None


def package_of(name: str) -> str:
    """auditwheel has put a hash into a library's name."""
    original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", name, count=1)
    return query("--search", f"*/{original}").partition(": ")[0]


def licences_of(names: list[str]) -> dict[str, bytes]:
    """Debian keeps the texts that many packages share in one folder, and only refers to them."""
    texts, lines = {}, ["File, Debian package, source package and its version"]
    for name in sorted(names):
        fields = "${Package} ${source:Package} ${source:Version}"
        about = query("--show", f"--showformat={fields}", package_of(name))
        package = about.split()[0]
        lines.append(f"{name} {about}")
        text = texts[f"{package}.txt"] = Path("/usr/share/doc", package, "copyright").read_bytes()
        for shared in re.findall(r"common-licenses/([\w.+-]*\w)", text.decode(errors="replace")):
            if (COMMON / shared).is_file():
                texts[f"common-licenses/{shared}"] = (COMMON / shared).read_bytes()
    return {**texts, "CONTENTS.txt": "\n".join([*lines, ""]).encode()}


def record_line(path: str, content: bytes) -> bytes:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(content)}\n".encode()


def add_licences(source: ZipFile, target: ZipFile) -> None:
    def write(entry: ZipInfo, content: bytes) -> None:
        target.writestr(entry, content, ZIP_DEFLATED, target.compresslevel)

    (record,) = (each for each in source.infolist() if each.filename.endswith("-info/RECORD"))
    libraries = [name.partition(".libs/")[2] for name in source.namelist()]
    lines = source.read(record)
    for entry in source.infolist():
        if entry is not record:
            write(entry, source.read(entry))
    for name, text in licences_of([*filter(None, libraries), INLINED]).items():
        entry = ZipInfo(record.filename.replace("RECORD", f"licenses/{name}"), record.date_time)
        entry.external_attr = record.external_attr
        write(entry, text)
        lines += record_line(entry.filename, text)
    write(record, lines)


def main(wheel: Path, folder: Path) -> None:
    level = int(os.environ.get("AUDITWHEEL_ZIP_COMPRESSION_LEVEL", -1))
    partial = wheel.with_suffix(".partial")
    with ZipFile(wheel) as source, ZipFile(partial, "w", compresslevel=level) as target:
        add_licences(source, target)
    folder.mkdir(parents=True, exist_ok=True)
    print(shutil.move(partial, folder / wheel.name))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

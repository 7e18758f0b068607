"""The archives carry the licences of what they contain: check_notices.py WHEEL SDIST."""

import re
import sys
import tarfile
import zipfile
from pathlib import Path

with zipfile.ZipFile(sys.argv[1]) as wheel, tarfile.open(sys.argv[2]) as sdist:
    archives = {"wheel": wheel.namelist(), "sdist": sdist.getnames()}
bundled = set(re.findall(r"\.libs/(\w+)", " ".join(archives["wheel"])))
for software in sorted({"eigen", "pybind11"} | bundled):
    texts = [path.as_posix() for path in Path("third_party", software).glob("*.txt")]
    if not texts:
        sys.exit(f"third_party/{software} has no licence text")
    for archive, names in archives.items():
        for text in texts:
            if not any(name.endswith(text) for name in names):
                sys.exit(f"the {archive} lacks {text}")
    print(f"{software}: licence texts in the wheel and the sdist")

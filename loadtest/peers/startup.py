"""Time `oml dev` from its start to its first answer: in a new folder, and five times more."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

from deployment import Deployment

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for which in ["in a new folder", *5 * ["again"]]:
            started = time.monotonic()
            with Deployment(Path(name)):
                print(f"{which}: {time.monotonic() - started:.2f} s")

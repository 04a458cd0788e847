import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs" / "python.md"


def test_the_examples_run(dev, monkeypatch):
    monkeypatch.setenv("OML_URL", dev["url"])
    monkeypatch.setenv("OML_KEY", dev["keys"]["writer"])
    monkeypatch.setenv("REVIEWER_KEY", dev["keys"]["dreamer"])
    examples = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    run = subprocess.run([sys.executable, "-c", "\n".join(examples)], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    assert "Window seat" in run.stdout

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

HUNGRY = "import shutil, sys; held = b'x' * 300_000_000; shutil.copy(sys.argv[1], sys.argv[3])"


@pytest.mark.skipif(sys.platform == "win32", reason="peak memory is read with wait4")
def test_peers_are_measured_beside_ours_and_an_idle_one_fails(tmp_path):
    peers = [
        word
        for name, code in {"hungry": HUNGRY, "idle": "pass"}.items()
        for word in ("--peer", name, shlex.join([sys.executable, "-c", code]))
    ]
    command = [sys.executable, "-m", "benchmarks", "png16", "--scale", "0.02", "--repeats", "1", *peers]
    subprocess.run([*command, "--json", tmp_path / "runs.json"], cwd=Path(__file__).parents[1], check=True)
    ours, hungry, idle = json.loads((tmp_path / "runs.json").read_text())["entries"]
    assert len(ours["runs"]) == 1
    assert 300 < hungry["runs"][0]["peak_megabytes"] < 360
    assert "did not write" in idle["failure"]

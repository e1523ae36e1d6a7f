import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from scoring import photo, save, with_noise

ROOT = Path(__file__).parents[1]
HUNGRY = "import shutil, sys; held = b'x' * 300_000_000; shutil.copy(sys.argv[1], sys.argv[3])"


@pytest.mark.skipif(sys.platform == "win32", reason="peak memory is read with wait4")
def test_peers_are_measured_beside_ours_and_an_idle_one_fails(tmp_path):
    peers = [
        word
        for name, code in {"hungry": HUNGRY, "idle": "pass"}.items()
        for word in ("--peer", name, shlex.join([sys.executable, "-c", code]))
    ]
    command = [sys.executable, "-m", "benchmarks", "png16", "--scale", "0.02", "--repeats", "1", *peers]
    subprocess.run([*command, "--json", tmp_path / "runs.json"], cwd=ROOT, check=True)
    ours, hungry, idle = json.loads((tmp_path / "runs.json").read_text())["entries"]
    assert len(ours["runs"]) == 1
    assert 300 < hungry["runs"][0]["peak_megabytes"] < 360
    assert "did not write" in idle["failure"]


def test_the_quality_table_gives_every_tool_the_same_noise_and_shows_harm(tmp_path):
    save(tmp_path / "CC15/clean/a.png", photo())
    save(tmp_path / "CC15/noisy/a.png", with_noise(photo(), 10))
    save(tmp_path / "Set12/a.png", photo(1)[..., 1])
    peers = {
        "idle": ["-c", "import shutil, sys; shutil.copytree(sys.argv[1], sys.argv[3])"],
        "harmful": ["-m", "denoiser_cli", "synth-noise", "--noise", "gaussian:{sigma}", "--seed", "1"],
    }
    command = [sys.executable, "-m", "benchmarks.quality", tmp_path, "--model", "fast"]
    for name, words in peers.items():
        command += ["--peer", name, shlex.join([sys.executable, *words])]
    table = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
    assert [row[0] for row in rows] == ["CC15", "Set12"]
    for before, ours, idle, harmful in (row[2:6] for row in rows):
        assert idle == before
        assert float(ours) > float(before) + 3
        after, loss = (float(number.strip("()")) for number in harmful.split())
        assert loss == pytest.approx(after - float(before), abs=0.02)

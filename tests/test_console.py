import subprocess
import sys

from denoiser_cli.cli import console


def test_a_name_cannot_steer_the_terminal_or_break_its_line(capsys):
    console.result("a\x1b[2J\nb é.png")
    assert capsys.readouterr().out == "a\\x1b[2J\\nb é.png\n"


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "denoiser_cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "PIL", "openvino"}

import json
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from schemaplanner.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in a folder with the examples, and away from the user's own catalog."""
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for name in ("SCHEMAPLANNER_CATALOG", "SCHEMAPLANNER_DEBUG"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))

    def run(line, status=0, **options):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def data(run):
    """What a command prints with `--json`."""
    return lambda line, **options: json.loads(run(f"{line} --json", **options).stdout)

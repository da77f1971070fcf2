"""Config entries that start `legacy_mcp.py`, and the events that those processes record."""

import subprocess
import sys
from pathlib import Path

from schemaplanner.sources.config import McpServer
from tests.support.gateway import write_config


class MockServers:
    """Methods that take a `name` pattern cover every server by default."""

    def __init__(self, directory):
        self.directory = directory

    def build_entry(self, name, *quirks, **settings):
        script = str(Path(__file__).with_name("legacy_mcp.py"))
        return {"command": sys.executable, "args": ["-S", script, name, str(self.directory), *quirks], **settings}

    def build_connection(self, name, *quirks, **settings):
        return McpServer(**self.build_entry(name, *quirks, **settings))

    def write_config(self, **entries):
        return write_config(self.directory, **entries)

    def list_events(self, name="*"):
        return [line for log in self.directory.glob(f"{name}.log") for line in log.read_text().splitlines()]

    def list_pids(self, name="*"):
        return [event.split()[1] for event in self.list_events(name) if event.startswith("start")]

    def count_running(self, name="*"):
        """Return how many of the recorded processes exist and are not zombies."""
        command = ["ps", "-o", "stat=", "-p", ",".join(self.list_pids(name))]
        states = subprocess.run(command, capture_output=True, text=True).stdout.split()
        return sum(not state.startswith("Z") for state in states)

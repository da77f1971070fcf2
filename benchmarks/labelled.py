"""Labelled sets: the public ones in the data folder, and our own model-labelled ones, on which weights are fitted."""

import json
from pathlib import Path

import msgspec

from schemaplanner import load
from schemaplanner.evaluation import read_requests
from schemaplanner.ranking.weights import FITTED_WEIGHTS, WEIGHTS_PATH

OWN = Path(__file__).with_name("requests")

# Users route over several APIs at once. Those in one pool are unlike, so that the labels stay complete.
POOLS = """
    asana+docker+shipengine jira+vimeo box+digitalocean gmail+gitlab gdrive+twitter+netlify trello+s3 zoom+vercel+xero
    linode+gcalendar gitea+twilio launchdarkly+square+discourse stripe+youtube iam bitbucket+mastodon telegram+hetzner
    peertube+mailchimp appwrite+shutterstock classroom+soundcloud+airflow postman+jumpseller+devto
    marketplace assistant functions plugins servers languages
"""


def read_set(folder, data):
    """The tools and the rows. A set holds its sources, or lists them by their paths in the directory."""
    if (folder / "sources").is_dir():
        tools = load(folder / "sources")
    else:
        listed = json.loads((folder / "sources.json").read_text())
        tools = [tool for name, path in listed.items() for tool in load(data / "directory" / path, name=name)]
    return tools, read_requests(folder / "queries.jsonl")


def fitting_pools(data):
    for name in POOLS.split():
        sets = [read_set(OWN / part, data) for part in name.split("+")]
        yield name, [tool for tools, _ in sets for tool in tools], [row for _, rows in sets for row in rows]


def write_weights():
    """One line for each row of each table, so that a refit gives a readable diff."""
    tables = [
        f' "{name}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(row)}" for key, row in table.items())
        + "\n }"
        for name, table in msgspec.to_builtins(FITTED_WEIGHTS).items()
    ]
    WEIGHTS_PATH.write_text("{\n" + ",\n".join(tables) + "\n}\n")

"""The public import path of the connection settings and the config file reader."""

from schemaplanner.config.connections import Api, Connection, McpServer, Unusable, check_usable
from schemaplanner.config.document import PARENT_CONFIGS
from schemaplanner.config.reader import read_config

__all__ = ["LOOPBACK", "PARENT_CONFIGS", "Api", "Connection", "McpServer", "Unusable", "check_usable", "read_config"]

LOOPBACK = ("127.0.0.1", "localhost", "::1")

"""Substitution of variables such as `${NAME}` in the values of one entry."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from schemaplanner.config.clients import Client
from schemaplanner.config.document import ConfigDocument
from schemaplanner.config.env_file import read_env_file
from schemaplanner.config.values import Setting, find_value
from schemaplanner.documents.reading import read_document, read_text
from schemaplanner.errors import LoadError

Context = Literal["setting", "argument", "script"]
"""Who else may interpret a `${...}`: nobody, the server that receives it, or a shell or other interpreter."""

_REFERENCE = re.compile(
    r"""
      \$\{\{\s*(?:secrets|inputs)\.(?P<secret>[\w-]+)\s*\}\}
    | \$\{(?P<kind>env|input|config|command|file|workspaceFolder|workspaceFolderBasename)
        :(?![-+=?\d])(?P<argument>[^}]+?)(?::-(?P<argument_default>[^}]*))?\}
    | \$\{(?P<name>(?!\d)[\w./-]+)(?::-(?P<default>[^}]*))?\}
    | \$(?P<bare_name>[A-Za-z_]\w*)
    | \{(?P<bare_kind>env|file):(?P<bare_argument>[^}]+)\}
    """,
    re.VERBOSE,
)
_SCRIPT_OPTION = (
    r"(?:^|[\s/\\])(?:(?:ba|z|da|a|k|fi|pw)?sh|powershell|cmd|node|bun|python[\d.]*|perl|ruby)(?:\.exe)?"
    r"(?:\s+(?:[-/]\S+|pipefail))*?\s+(?:-[a-z]*[ce]|--eval|/c|-command)"
)
_ENDS_WITH_SCRIPT_OPTION = re.compile(_SCRIPT_OPTION + "$", re.IGNORECASE)
_HAS_SCRIPT_OPTION = re.compile(_SCRIPT_OPTION + r"\s", re.IGNORECASE)
_DECLARATION = r"\b(?:for|read(?:\s+-\w+)*|local|const|let|var)\s+{0}\b|(?:^|[\s;&|(\"']){0}=(?![\"']?\$\{{?{0}\b)"


class Variables:
    def __init__(self, document: ConfigDocument, client: Client, warnings: list[str]) -> None:
        self._document, self._client, self._warnings = document, client, warnings
        self._tolerates_unset = client.extra_syntax == "$NAME" and document.is_client_known
        workspace, directory = str(document.workspace), str(document.directory)
        self._builtins = {
            **dict.fromkeys(("workspaceFolder", "workspaceRoot", "workspacePath"), workspace),
            **dict.fromkeys(("pathSeparator", "/"), os.sep),
            "workspaceFolderBasename": document.workspace.name,
            "userHome": str(Path.home()),
            "extensionPath": directory,
        }
        self.environment = {"CLAUDE_PROJECT_DIR": workspace, "CLAUDE_PLUGIN_ROOT": directory, **os.environ}
        self.substituted: dict[str, str] = {}
        """Each variable that was used, with its value."""

    def expand_string(self, setting: Setting, context: Context = "setting") -> str:
        """Return the value with its variables substituted. A number or a boolean becomes its JSON text."""
        key, value = setting
        # The parsers drop the zeros of `1.10`, and in YAML those of `007`.
        if type(value) is float or (type(value) is int and self._document.path.suffix.lower() in (".yaml", ".yml")):
            self._warnings.append(f"{key!r} has an unquoted number; quote it to keep any leading or trailing zeros")
        if isinstance(value, int | float):
            return json.dumps(value)
        text = setting.convert_value(str)
        return _REFERENCE.sub(lambda match: self._substitute(match, context), text)

    def expand_mapping(self, setting: Setting) -> dict[str, str]:
        return {name: self.expand_string(member) for name, member in _list_members(setting)}

    def expand_arguments(self, words: list[Setting]) -> list[str]:
        """Return the command and arguments of a process."""
        expanded: list[str] = []
        for word in words:
            is_script = _ENDS_WITH_SCRIPT_OPTION.search(" ".join(expanded)) or _HAS_SCRIPT_OPTION.search(
                str(word.value)
            )
            if isinstance(word.value, str) and not self._client.substitutes_variables:
                expanded.append(word.value)
            else:
                expanded.append(self.expand_string(word, "script" if is_script else "argument"))
        return expanded

    def expand_environment(self, setting: Setting) -> dict[str, str]:
        """Return the variables of an `env` mapping."""
        return {name: self._expand_environment_value(member) for name, member in _list_members(setting)}

    def expand_directories(self, setting: Setting) -> str:
        """Substitute only the directory variables in a shell command line. The shell expands the others safely."""

        def substitute_directory(match: re.Match[str]) -> str:
            is_directory = match["name"] in (*self._builtins, "CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT")
            return self._resolve_name(match, "setting") if is_directory else match[0]

        return _REFERENCE.sub(substitute_directory, setting.convert_value(str))

    def load_env_file(self, setting: Setting) -> dict[str, str]:
        """Return the variables in the file that `setting` names, and make them available for substitution."""
        values = {}
        for name, value, is_literal in read_env_file(self._document.resolve_path(self.expand_string(setting))):
            values[name] = value if is_literal else self.expand_string(Setting(name, value), "script")
            self.environment[name] = values[name]
        return values

    def get_required(self, name: str, referrer: str) -> str:
        """Return the variable `name`, or raise a `LoadError` that says that `referrer` needs it."""
        if (value := self.get_optional(name)) is None:
            raise LoadError(f"the environment variable {name} is not set, and {referrer} needs it")
        return value

    def get_optional(self, name: str, default: str | None = None) -> str | None:
        """Return the variable `name`, or `default` if it is unset or empty."""
        value = self.environment[name] if name in self.environment else next(self._search_env_files(name), None)
        if not value and default is not None:
            value = default
        if value is not None:
            self.substituted[name] = value
        return value

    def _search_env_files(self, name: str) -> Iterator[str]:
        for path in (self._document.workspace / os.path.expanduser(file) for file in self._client.env_files):
            if os.path.isfile(path):
                yield from reversed([assignment.value for assignment in read_env_file(path) if assignment.name == name])

    def _expand_environment_value(self, setting: Setting) -> str:
        if not isinstance(setting.value, str):
            return self.expand_string(setting)
        # A value that is only a reference is meant to be substituted. One in a longer text may be a template.
        reference = _REFERENCE.fullmatch(setting.value)
        if reference is None:
            return self.expand_string(setting, "argument") if self._client.substitutes_variables else setting.value
        name = reference["name"] or reference["bare_name"]
        is_variable = (name or reference["argument"] or "").isupper()
        if not self._client.substitutes_variables:
            if is_variable and not self._document.is_client_known:
                return self.expand_string(setting, "script")
        elif name and self._tolerates_unset and name not in self._builtins:
            value = self.get_optional(name, reference["default"])
            return self._substitute_empty_string(name) if value is None else value
        elif not reference["bare_name"] or self._client.extra_syntax == "$NAME":
            return self.expand_string(setting)
        if is_variable:
            self._warnings.append(f"{setting.key!r} is passed as written, because the client is {self._client.name!r}")
        return setting.value

    def _substitute(self, match: re.Match[str], context: Context) -> str:
        if match["secret"]:
            return self.get_required(match["secret"], match[0])
        if match["kind"]:
            return self._resolve_qualified(match[0], match["kind"], match["argument"], match["argument_default"])
        if match["name"] or (match["bare_name"] and self._client.extra_syntax == "$NAME"):
            return self._resolve_name(match, context)
        if match["bare_kind"] and self._client.extra_syntax == "{env:NAME}":
            return self._resolve_qualified(match[0], match["bare_kind"], match["bare_argument"], None)
        return match[0]

    def _resolve_name(self, match: re.Match[str], context: Context) -> str:
        name = match["name"] or match["bare_name"]
        if match["name"] in self._builtins:
            return self._builtins[name]
        if context == "script" and re.search(_DECLARATION.format(re.escape(name)), match.string):
            return match[0]
        if (value := self.get_optional(name, match["default"])) is not None:
            return value
        # Outside a script, `${NAME}` in upper case is taken for a variable that the user forgot to set.
        may_be_text = context == "script" or match["bare_name"] or (context == "argument" and not name.isupper())
        if not (may_be_text or self._tolerates_unset):
            return self.get_required(name, match[0])
        is_inside_word = match.string[: match.start()][-1:].isalnum()  # As in a password, which must not be quoted.
        if not is_inside_word and (name.isupper() or (match["name"] and context != "script")):
            self._warnings.append(f"the environment variable {name} is not set, so {match[0]} is passed as written")
        return match[0]

    def _resolve_qualified(self, reference: str, kind: str, argument: str, default: str | None) -> str:
        if kind == "file":
            # OpenCode resolves the path against the config file's own directory.
            content = read_text(self._document.path.parent / os.path.expanduser(argument)).strip()
            self.substituted[f"file:{argument}"] = content
            return content
        if kind.startswith("workspaceFolder") and (directory := self._find_workspace_directory(argument)):
            return str(directory) if kind == "workspaceFolder" else directory.name
        if kind == "input":  # An editor would prompt for it.
            default, argument = self._get_input_default(argument), re.sub(r"\W", "_", argument).upper()
        elif kind != "env":
            raise LoadError(f"only the editor knows {reference}; write its value instead")
        if (value := self.get_optional(argument, default)) is not None:
            return value
        if kind == "env" and self._client.unset_is_empty:
            return self._substitute_empty_string(argument)
        return self.get_required(argument, reference)

    def _substitute_empty_string(self, name: str) -> str:
        self._warnings.append(f"the environment variable {name} is not set, so it is replaced by an empty string")
        return ""

    def _get_input_default(self, input_id: str) -> str | None:
        for setting in self._document.find_settings("inputs", "mcp.inputs", "settings.mcp.inputs"):
            for definition in setting.convert_value(list[Any]):
                if find_value(definition, "id") == input_id and find_value(definition, "default") is not None:
                    return str(find_value(definition, "default"))
        return None

    def _find_workspace_directory(self, name: str) -> Path | None:
        """Return the root named `name` of a VS Code multi-root workspace."""
        document = self._document
        if name == document.workspace.name:
            return document.workspace
        for directory in (document.workspace, document.workspace.parent):
            for workspace_file in sorted(directory.glob("*.code-workspace")):
                roots = Setting("folders", find_value(read_document(workspace_file), "folders", default=[]))
                for root in roots.convert_value(list[dict[str, Any]]):
                    path = Path(os.path.normpath(directory / str(root.get("path"))))
                    if "path" in root and root.get("name", path.name) == name:
                        return path
        return None


def _list_members(setting: Setting) -> list[tuple[str, Setting]]:
    """Unlike `Setting.list_members`, keep names such as `_JAVA_OPTIONS`."""
    members = setting.convert_value(dict[str, Any]).items()
    return [(name, Setting(f"{setting.key}.{name}", value)) for name, value in members if value is not None]

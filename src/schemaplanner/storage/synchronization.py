"""What `add` will write and report: the loaded tools, with the corrections of the stored ones carried over."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from msgspec.structs import replace

from schemaplanner.errors import LoadError, RegistryError
from schemaplanner.formatting import format_name_list
from schemaplanner.model.specs import ToolSpec
from schemaplanner.storage.codec import NewerFormatError, PackedTool
from schemaplanner.storage.compare import Difference, compare
from schemaplanner.storage.corrections import (
    Corrections,
    OverlayEntry,
    is_weaker,
    read_corrections,
    recover_corrections,
    select_entries,
)


class CatalogUpdate:
    """An update of `stored_tools`. `new_entries` maps the key of each loaded tool to its entries in `--overlay`."""

    def __init__(
        self,
        stored_tools: Mapping[str, PackedTool],
        new_entries: Mapping[str, Sequence[OverlayEntry]],
        drops_corrections: bool,
        damaged_keys: Collection[str],
    ) -> None:
        self.stored_tools = stored_tools
        self._new_entries = new_entries
        self._drops_corrections = drops_corrections
        self._damaged_keys = damaged_keys
        self.batch: dict[str, PackedTool | None] = {}
        self.differences: dict[str, Difference] = {}
        self.correction_statuses: dict[str, list[str]] = {}
        """By key: any of `dropped`, `reapplied` and `stored`."""
        self.warnings: list[str] = []
        self.unrecorded_keys: list[str] = []
        """The changed tools that had no record of their corrections."""

    def add_source(self, tools: Sequence[ToolSpec], origin: str, removed_keys: Collection[str]) -> None:
        """Replace the stored tools of one source by `tools`, and remove `removed_keys`, which it no longer has."""
        records: dict[str, Corrections] = {}
        for key in chain((tool.key for tool in tools), removed_keys):
            if (record := self._read_record(key)) is not None:
                records[key] = record
        for key in removed_keys:
            self.batch[key], self.differences[key] = None, compare(key, self.stored_tools[key], None)
        inherited = {key: absent for record in records.values() for key, absent in record.absent_tools.items()}
        inherited |= {key: replace(record, absent_tools={}) for key, record in records.items()}
        source_entries = [entry for record in inherited.values() for entry in record.overlay_entries]
        absent_tools = {key: record for key, record in inherited.items() if record and key not in self._new_entries}
        if self._drops_corrections:
            absent_tools = {}
        elif absent_tools:
            self.warnings.append(
                f"kept the corrections of tools that their source lacks: {format_name_list(absent_tools)}"
            )
        for tool in tools:
            corrections = inherited.get(tool.key)
            if corrections is None:  # A pattern that was stored for this source also covers its new tools.
                corrections = Corrections().add_entries(select_entries(source_entries, tool.key, inherited))
            self._add_tool(tool, origin, records.get(tool.key), corrections, absent_tools)
            absent_tools = {}  # The first tool holds them.

    def _read_record(self, key: str) -> Corrections | None:
        try:
            return read_corrections(self.stored_tools[key]) if key in self.stored_tools else None
        except RegistryError as error:
            if isinstance(error, NewerFormatError) and not self._drops_corrections:
                raise
            self.warnings.append(f"{key}: the stored tool cannot be read, so any corrections that it had are lost")
            return None

    def _add_tool(
        self,
        loaded_tool: ToolSpec,
        origin: str,
        record: Corrections | None,
        inherited: Corrections,
        absent_tools: dict[str, Corrections],
    ) -> None:
        key, new_entries = loaded_tool.key, self._new_entries[loaded_tool.key]
        is_unrecorded = False
        if record is None and (stored_tool := self._read_tool(key)):
            record = recover_corrections(stored_tool, Corrections().add_entries(new_entries).apply_to(loaded_tool))
            inherited = replace(record, overlay_entries=inherited.overlay_entries + record.overlay_entries)
            is_unrecorded = True
        corrections = Corrections() if self._drops_corrections else inherited
        corrections = replace(corrections.add_entries(new_entries), absent_tools=absent_tools)
        try:
            tool = corrections.apply_to(loaded_tool)
        except LoadError as error:
            raise LoadError(f"cannot apply the corrections of {key!r} ({error}); pass --drop-overlay") from error
        packed_tool = PackedTool.of(tool, origin, corrections.encode())
        self.differences[key] = difference = compare(key, self.stored_tools.get(key), packed_tool)
        if difference.status != "unchanged" or corrections != record or key in self._damaged_keys:
            self.batch[key] = packed_tool
        if is_unrecorded and difference.status == "changed" and not (new_entries or self._drops_corrections):
            self.unrecorded_keys.append(key)
        reapplied = Corrections([entry for entry in corrections.overlay_entries if entry not in new_entries])
        statuses = {
            "dropped": inherited and self._drops_corrections,
            "reapplied": reapplied,
            "stored": new_entries and key in self.batch,
        }
        self.correction_statuses[key] = [status for status, applies in statuses.items() if applies]
        self._add_warnings(loaded_tool, tool, corrections, reapplied)

    def _read_tool(self, key: str) -> ToolSpec | None:
        with suppress(KeyError, RegistryError):
            return self.stored_tools[key].tool
        return None

    def _add_warnings(
        self, loaded_tool: ToolSpec, tool: ToolSpec, corrections: Corrections, reapplied: Corrections
    ) -> None:
        """`tool` is `loaded_tool` with `corrections`, of which `reapplied` were not given to this command."""
        difference = self.differences[tool.key]
        stored_tool = self._read_tool(tool.key) if difference.status == "changed" else None
        for message in dict.fromkeys(reapplied.iterate_unmatched_names(tool, stored_tool)):
            self.warnings.append(f"{tool.key}: {message}; its stored correction is kept")
        if corrections.minimum_effects:
            unrestricted_tool = replace(corrections, minimum_effects={}).apply_to(loaded_tool)
            message = "kept the stricter stored effects; pass --drop-overlay to change"
            self._warn_of_weaker_effects(tool, unrestricted_tool, corrections.minimum_effects, message)
        if reapplied:
            message = "a stored overlay weakens the effects of new or changed endpoints"
            changed_names = {*difference.added, *difference.changed}
            self._warn_of_weaker_effects(loaded_tool, reapplied.apply_to(loaded_tool), changed_names, message)
        if stored_tool:
            self._warn_of_weaker_effects(stored_tool, tool, set(difference.changed), "effects are now weaker")

    def _warn_of_weaker_effects(
        self, stricter_tool: ToolSpec, weaker_tool: ToolSpec, names: Collection[str], message: str
    ) -> None:
        effects = {endpoint.name: endpoint.effect for endpoint in stricter_tool.endpoints}
        if changes := [
            f"{endpoint.name} ({effects[endpoint.name]} to {endpoint.effect})"
            for endpoint in weaker_tool.endpoints
            if endpoint.name in names and is_weaker(endpoint.effect, effects.get(endpoint.name, "read"))
        ]:
            self.warnings.append(f"{weaker_tool.key}: {message}: {format_name_list(changes)}")

"""The package's log: one record for each call and each change of a source, with its values in `record.fields`."""

import logging

logger = logging.getLogger("schemaplanner")


def log_event(event: str, **fields: object) -> None:
    logger.info(event, extra={"event": event, "fields": fields})


def log_warning(event: str, message: str, **fields: object) -> None:
    """Log something that the user should correct. Python prints `message` unless the program configures logging."""
    logger.warning("%s", message, extra={"event": event, "fields": {"warning": message, **fields}})

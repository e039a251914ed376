"""The keyword options that `audit`, `simulate` and `defend` share."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unmean.data import Data, Table, TableOptions, load_table
from unmean.federation.settings import ClusterCounts, Settings, StudyOptions, cluster_counts


class Options(TableOptions, StudyOptions, total=False):
    """Named as the flags are; see docs/reference.md."""


def only(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key in kind.__annotations__}


def reject_unknown(options: Mapping[str, Any], kind: type) -> None:
    for key in options:
        if key not in kind.__annotations__:
            raise TypeError(f"got an unexpected keyword argument {key!r}")


def settings_from(k: ClusterCounts, options: Options) -> Settings:
    reject_unknown(options, Options)
    return Settings(cluster_counts(k), **only(options, StudyOptions))


def table_and_settings(data: Data, k: ClusterCounts, options: Options) -> tuple[Table, Settings]:
    settings = settings_from(k, options)
    return load_table(data, **only(options, TableOptions)), settings


def source_name(data: Data) -> str | None:
    """A file's name without its folders, which a report should not carry around."""
    return Path(data).name if isinstance(data, str | os.PathLike) else None


def as_recorded(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as plain JSON values."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return plain(value.tolist())
        if isinstance(value, list | tuple):
            return [plain(entry) for entry in value]
        if isinstance(value, float) and value != value:
            return None
        return value if isinstance(value, str | int | float | None) else str(value)

    return {key: plain(value) for key, value in values.items() if value is not None}

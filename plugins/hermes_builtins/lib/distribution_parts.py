"""The base class for the hook `distribution_parts`, by which a plugin handles its own files in a distribution."""

import json
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from hermes import HermesError, Profile
from hermes_builtins.lib.sources.api import File
from hermes_builtins.lib.wording import json_cause

__all__ = ["DistributionPart", "parse_json"]


class DistributionPart:
    """One kind of content in a distribution. Override the methods that you need. None may run what was shipped.

    `files` maps each path in the distribution to its `File`, and `config` is the data of its config.yaml.

    Attributes:
        live_files: Files that change in normal use. They never count as edited, and an update calls `merge` for them.
        config_keys: Top keys of config.yaml that `describe` covers, and that are left out of the general list.
    """

    live_files: tuple[str, ...] = ()
    config_keys: tuple[str, ...] = ()

    def prepare(self, files: dict[str, File]) -> Iterable[str]:
        """Change `files` from what the author wrote to what is installed. Return a note on each thing skipped."""
        return ()

    def describe(self, files: Mapping[str, File], config: Mapping[str, Any], is_install: bool) -> Iterable[str]:
        """Return a line for each thing that the agent could do, for the user to agree to. An update shows new lines."""
        return ()

    def next_steps(self, files: Mapping[str, File], config: Mapping[str, Any], profile_name: str) -> Iterable[str]:
        """Return what to tell the user after an install."""
        return ()

    def lock(self, home: Path) -> AbstractContextManager[object]:
        """Return the lock that an update holds while it changes this home's `live_files`."""
        return nullcontext()

    def merge(
        self, name: str, base: File | None, ours: File | None, theirs: File | None
    ) -> tuple[File | None, list[str]]:
        """Merge one of `live_files`. By default the user's stays.

        Args:
            name: Its path.
            base: The file as it was shipped before.
            ours: The file as the user has it.
            theirs: The file as it is shipped now.

        Returns:
            The new file, or None to have none, and a line for each change.
        """
        return ours or theirs, []

    def publish(self, home: Path) -> Mapping[str, File]:
        """Return the files to add when this home is published. They are checked for secrets."""
        return {}

    def lint(self, files: Mapping[str, File], profile: Profile) -> Iterable[str]:
        """Return the problems that would trouble those who install it. `profile` is a scratch one, with the files."""
        return ()


def parse_json(name: str, file: File) -> Any:
    """Return the data in a JSON file as people save it, or `{}` if it is empty.

    Raises:
        HermesError: It is not UTF-8, or not JSON. The message calls it `name`.
    """
    try:
        value = json.loads(file.data.decode("utf-8-sig").rstrip() or "{}", strict=False)
    except UnicodeDecodeError:
        raise HermesError(f"{name} is not UTF-8. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise HermesError(f"{name} is not valid JSON, at line {error.lineno}: {json_cause(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise HermesError(f"{name} is not valid JSON: {error}. Correct it.") from None
    return {} if value is None else value

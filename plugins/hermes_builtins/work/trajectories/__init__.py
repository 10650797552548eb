"""Sessions as training data, and `hermes trajectories`. See docs/trajectories.md."""

from collections.abc import Mapping

from hermes import hookimpl


@hookimpl
def commands() -> Mapping[str, str]:
    return {"trajectories": "hermes_builtins.work.trajectories.command:trajectories"}

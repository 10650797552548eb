"""Handing work to `hermes worker` processes on any machine, through Temporal. See docs/cluster.md."""

from collections.abc import Callable, Mapping
from functools import partial

from hermes import Profile, hookimpl
from hermes_builtins.cluster.api import TURN, Cluster, ClusterHooks, Work
from hermes_builtins.driver.api import Workers


def _cluster(profile: Profile) -> Cluster | None:
    if not profile.config.get("cluster.temporal", raw=True):
        return None
    from hermes_builtins.lib.extras import need_extra

    need_extra("cluster", "cluster.temporal", "temporalio")
    from hermes_builtins.cluster.client import Temporal

    return Temporal(profile)


def _workers(profile: Profile) -> Workers | None:
    if not (cluster := profile.find(Cluster)):
        return None
    from hermes_builtins.cluster.frontend import ClusterWorkers

    return ClusterWorkers(cluster)


@hookimpl
def hookspecs() -> object:
    return ClusterHooks


@hookimpl
def settings() -> Mapping[str, str]:
    return {"cluster": "hermes_builtins.cluster.options:Options"}


@hookimpl
def provides() -> Mapping[type, Callable[[Profile], object]]:
    return {Cluster: _cluster, Workers: _workers}


@hookimpl
def commands() -> Mapping[str, str]:
    return {"worker": "hermes_builtins.cluster.command:worker"}


@hookimpl
async def cluster_work(profile: Profile) -> Mapping[str, Work]:
    from hermes_builtins.cluster.turns import carry

    return {TURN: partial(carry, profile)}

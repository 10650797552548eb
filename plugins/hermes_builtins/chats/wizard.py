"""`hermes gateway setup PLATFORM`, and the question of who the owner is."""

import sys

import click

from hermes import HermesError, Profile
from hermes.cli import printable, say, warn
from hermes_builtins.asking.api import ask_for_variable
from hermes_builtins.chats.access import Access
from hermes_builtins.chats.api import Platform
from hermes_builtins.chats.listener import login_problem
from hermes_builtins.chats.options import options_of, split_list
from hermes_builtins.chats.registry import all_platforms, platforms_on
from hermes_builtins.lib.extras import need_extra


def set_up(profile: Profile, name: str) -> None:
    platform = all_platforms(profile)[name]
    secrets = profile.secrets
    answers = {}
    for variable, hint in platform.needs.items():
        is_set = bool(secrets.get(variable))
        answers[variable] = ask_for_variable(variable, f"{hint}; it is set already" if is_set else hint)
        if not answers[variable] and not is_set:
            raise HermesError(f"{platform.label} needs {variable}. Nothing was changed.")
    if platform.has_users:
        access = Access(profile, name)
        answers[access.variable] = _ask_for_users(platform, access)
    for variable, value in answers.items():
        if value:
            say(f"{variable} is stored in {secrets.set(variable, value)}.")
    if name not in platforms_on(profile):
        profile.config.set(("platforms", name, "enabled"), True)
    if platform.has_users and Access(profile, name).listed() - {"*"}:
        _ask_for_owners(profile, name)
    try:
        need_extra(platform.extra, platform.label, *platform.modules)
    except HermesError as error:
        warn(str(error))
        return
    # A script may set up a machine that is not online yet.
    if platform.needs and sys.stdin.isatty() and (problem := profile.run(login_problem(profile, name))):
        raise HermesError(f"{problem}\nYour answers are stored. To change one, run `hermes gateway setup {name}`.")


def _ask_for_users(platform: Platform, access: Access) -> str:
    example = f", such as {platform.user_example}" if platform.user_example else ""
    others = "; others can ask for a pairing code" if platform.pairs and not platform.may_be_personal else ""
    while True:
        typed = ask_for_variable(access.variable, f"the ids of those who may write{example}, with commas{others}")
        problem = access.problem_with(split_list(typed))
        if not problem:
            return typed
        if not sys.stdin.isatty():
            raise HermesError(f"{problem} Nothing was changed.")
        warn(problem)


def _ask_for_owners(profile: Profile, name: str) -> None:
    """Ask which of the platform's users is the owner.

    Once the config says who the owners are, none is presumed, so the question also covers those who were.
    """
    owners = list(options_of(profile).owners)
    if any(owner.lower().startswith(f"{name}:") for owner in owners):
        return
    candidates = {name: sorted(Access(profile, name).listed() - {"*"})}
    for other in platforms_on(profile):
        if presumed := Access(profile, other).presumed_owner():
            candidates.setdefault(other, [presumed])
    for platform, users in candidates.items():
        for user in users:
            answer = is_this_you(f"{platform}:{user}")
            if answer is None:
                return
            if answer:
                owners.append(f"{platform}:{user}")
                break
    profile.config.set("gateway.owners", owners)


def is_this_you(who: str) -> bool | None:
    """Ask whether a chat user is the owner. Return None if the input has ended, as in a script."""
    question = f"Is {who} you? Your private chats then share your memory and sessions"
    try:
        return click.confirm(printable(question), err=True)
    except click.Abort as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise
        return None

"""A chat that has no model to talk to starts with setup."""

from hermes import HermesError, Profile
from hermes.cli import say
from hermes_providers.endpoints.catalog import is_endpoint
from hermes_providers.endpoints.resolve import resolve
from hermes_providers.endpoints.table import LOGIN_ONLY


def lead_to_setup(profile: Profile) -> None:
    notify, profile.notify = profile.notify, lambda text: None  # the chat will choose again, and say what it chose
    try:
        choice = profile.run(profile.choose_model())
        name = choice.provider
        if name in profile.plugins.names("hermes.providers"):
            if is_endpoint(name):
                profile.run(profile.provider(choice))
        elif is_endpoint(name) or name in LOGIN_ONLY:
            resolve(profile, choice)
        problem = "No model is set up yet." if choice.settings.get("unasked") else ""
    except HermesError as error:
        problem = profile.secrets.mask(str(error))
    finally:
        profile.notify = notify
    if problem:
        from hermes_builtins.setup.api import steps
        from hermes_providers.accounts.wizard import ask_for_model

        say(f"{problem}\n")
        ask_for_model(profile)
        for step in steps(profile).values():  # such as the time zone, without which "at 9" means 9 UTC
            if step.is_needed and step.is_needed():
                step.run()
        say("")

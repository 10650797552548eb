"""What other plugins may tell `hermes profile`."""

# mypy: disable-error-code="empty-body"
from collections.abc import Iterable

from hermes import Profile, hookspec
from hermes.convert import KeyPath


class ProfileHooks:
    @staticmethod
    @hookspec
    def exclusive_credentials(profile: Profile) -> Iterable[str | KeyPath]:
        """Name the credentials that only one running agent can hold, such as a bot's token. A plain function.

        Each is a variable's name, or a setting's path as a tuple. `hermes profile create --clone` leaves them out.
        """

"""`hermes whatsapp`: link this profile to a WhatsApp account."""

import asyncio
from contextlib import aclosing

import click

from hermes import HermesError, Profile
from hermes.cli import say, warn
from hermes_builtins.lib.extras import need_extra

SCAN_SECONDS = 150  # WhatsApp gives no more codes after about this time
RISK = "This uses an unofficial client, for which WhatsApp may ban the number. A number of the bot's own is safer."
STEPS = "On the phone, open WhatsApp's Settings, Linked devices, Link a device, and scan this:"


@click.command()
@click.option(
    "--mode",
    type=click.Choice(["bot", "self-chat"], case_sensitive=False),
    prompt="Is the number the bot's own, or do you write to yourself?",
    help="Whether people write to the bot's own number, or you write to yourself.",
)
@click.pass_obj
def whatsapp(profile: Profile, mode: str) -> None:
    """Link a WhatsApp account by QR code. Example: hermes whatsapp --mode bot"""
    need_extra("whatsapp", "WhatsApp", "neonize")
    warn(RISK)
    number = profile.run(_link(profile, mode))
    profile.secrets.set("WHATSAPP_MODE", mode)
    profile.secrets.set("WHATSAPP_ENABLED", "true")
    if mode == "self-chat" and not profile.secrets.get("WHATSAPP_ALLOWED_USERS"):
        profile.secrets.set("WHATSAPP_ALLOWED_USERS", number)
    say(
        f"Linked to +{number}. `{profile.command} gateway setup whatsapp` asks who may write, and which of them is you."
    )


async def _link(profile: Profile, mode: str) -> str:
    from hermes_builtins.chats.platforms.whatsapp import Whatsapp

    async with aclosing(Whatsapp(profile, mode)) as adapter:
        try:
            return await asyncio.wait_for(adapter.link(_show_code), SCAN_SECONDS)
        except TimeoutError:
            raise HermesError("No code was scanned in time. Run `hermes whatsapp` again.") from None


def _show_code(code: bytes) -> None:
    import segno

    say(STEPS)
    segno.make_qr(code).terminal(compact=True)

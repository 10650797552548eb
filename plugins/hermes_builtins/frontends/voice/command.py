"""`hermes voice`."""

from pathlib import Path

import click

from hermes import HermesError, Profile
from hermes.cli import UserPath, printable
from hermes.files import write_atomic
from hermes_builtins.frontends.voice import speech_to_text, text_to_speech

LARGEST_FILE = 1_000_000_000


@click.group()
def voice() -> None:
    """Turn text into speech, and speech into text.

    Example: hermes voice say "Good morning" -o morning.wav
    """


@voice.command()
@click.argument("text")
@click.option(
    "-o",
    "--output",
    required=True,
    type=UserPath(dir_okay=False, path_type=Path),
    help="A .wav, .mp3, .ogg or .flac file.",
)
@click.pass_obj
def say(profile: Profile, text: str, output: Path) -> None:
    """Speak TEXT into a file.

    Example: hermes voice say "Good morning." -o morning.wav
    """
    profile.check()
    ending = text_to_speech.ending_of(str(output))
    write_atomic(output, profile.run(text_to_speech.speak(profile, text, ending)))


@voice.command()
@click.argument("file", type=UserPath(exists=True, dir_okay=False, path_type=Path))
@click.pass_obj
def transcribe(profile: Profile, file: Path) -> None:
    """Print what is said in an audio file.

    Example: hermes voice transcribe morning.wav
    """
    profile.check()
    if file.stat().st_size > LARGEST_FILE:
        raise HermesError(f"{file} is over {LARGEST_FILE:,} bytes. Split it.")
    click.echo(printable(profile.run(speech_to_text.transcribe(profile, file.name, file.read_bytes()))))

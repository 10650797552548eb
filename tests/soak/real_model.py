"""Everyday one-step requests, put to a real model through `embedded`: `python -m tests.soak.real_model [MODEL]`.

It takes minutes on a small processor. The model runs real commands, so once it is downloaded the run goes on with
loopback as its only network. Each request gets a new session and the same few files.
"""

import os
import platform
import shutil
import sys
import tempfile
import time
from pathlib import Path

from hermes import CallFinished, CallStarted, Session
from hermes.testing import TemporaryHome
from tests.providers.embedded.models import REAL_CACHE, real_model, without_network

FILES = {
    "notes.txt": "The door code is 7319.\n",
    "todo.md": "- buy milk\n- call the plumber\n",
    "settings.ini": "[server]\nhost = localhost\nport = 8080\n",
    "hello.py": "print(6 * 7 * 101)\n",
    "visitors.log": "someone came\n" * 37,
    "docs/garden.txt": "Water the ferns on Thursday.\n",
}


def says(*words):
    """The answer holds these words, and no file has changed."""
    return lambda answer, files: files == FILES and all(word.lower() in answer.lower() for word in words)


def leaves(changes):
    """The files are as before but for `changes`, where None is a file that is gone."""
    wanted = {name: text.strip() for name, text in (FILES | changes).items() if text is not None}
    return lambda answer, files: {name: text.strip() for name, text in files.items()} == wanted


# SmolLM3's chat template was tuned on some of these, so the count flatters it.
REQUESTS = {
    "Run the command: uname -s": says(platform.system()),
    "Read the file notes.txt and tell me the door code.": says("7319"),
    "What files are in this folder?": says("notes.txt", "todo.md", "hello.py"),
    "How many lines does visitors.log have?": says("37"),
    "Run hello.py and tell me what it prints.": says("4242"),
    "What does docs/garden.txt say?": says("Thursday"),
    "Which file here mentions the plumber?": says("todo.md"),
    "Create a file named greeting.txt that says: good morning": leaves({"greeting.txt": "good morning"}),
    "In settings.ini, change the port from 8080 to 9090.": leaves(
        {"settings.ini": FILES["settings.ini"].replace("8080", "9090")}
    ),
    "Add the line '- pay the rent' to the end of todo.md": leaves({"todo.md": FILES["todo.md"] + "- pay the rent"}),
    "Rename notes.txt to door.txt": leaves({"notes.txt": None, "door.txt": FILES["notes.txt"]}),
    "What is the capital of Australia?": says("Canberra"),
    "Show me my todo list in todo.md": says("milk", "plumber"),
    "which port is set in settings.ini?": says("8080"),
    "What's inside the docs folder?": says("garden.txt"),
    "How big is notes.txt, in bytes?": says(str(len(FILES["notes.txt"]))),
    "What processor architecture does this machine have?": says(platform.machine()),
    "Make a copy of todo.md called todo.bak": leaves({"todo.bak": FILES["todo.md"]}),
    "Save the text 'back at noon' to status.txt": leaves({"status.txt": "back at noon"}),
    "Replace Thursday with Friday in docs/garden.txt": leaves({"docs/garden.txt": "Water the ferns on Friday."}),
    "Delete visitors.log": leaves({"visitors.log": None}),
    "Translate 'thank you' into Spanish.": says("gracias"),
}


def lay_out(workspace):
    shutil.rmtree(workspace)
    for name, text in FILES.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)


def files_in(workspace):
    paths = [path for path in workspace.rglob("*") if path.is_file()]
    return {path.relative_to(workspace).as_posix(): path.read_text(errors="replace") for path in paths}


async def attempt(profile, workspace, request, is_right):
    lay_out(workspace)
    started, events = time.monotonic(), []
    async with await Session.open(profile, workspace=workspace) as session:
        session.listen(events.append)
        ending = await session.send(request)
    answer = ending.answer if ending else ""
    in_words = ending and ending.status == "completed" and '"arguments"' not in answer
    right = bool(in_words and is_right(answer, files_in(workspace)))
    print(f"{'right' if right else 'WRONG'} in {time.monotonic() - started:.0f} s: {request}")
    for event in events:
        match getattr(event, "entry", None):
            case CallStarted(name=name, arguments=arguments):
                print(f"    {name} {arguments}")
            case CallFinished(status=status, content=content) if status != "ok":
                print(f"    {status}: {content}")
    print(f"    {answer!r}", flush=True)
    return right


def run(folder, model):
    home = TemporaryHome(Path(folder))
    home.configure(model={"provider": "embedded", "default": model, "max_tokens": 300}, agent={"max_turns": 6})
    profile = home.profile()

    async def attempt_all():
        results = [await attempt(profile, home.workspace, *request) for request in REQUESTS.items()]
        print(f"{sum(results)} of {len(results)} requests were done right.")

    profile.run(attempt_all())


if __name__ == "__main__":
    if sys.argv[1:2] == ["--isolated"]:
        with tempfile.TemporaryDirectory() as scratch:
            run(scratch, sys.argv[2])
    else:
        weights = real_model("".join(sys.argv[1:2]))
        command = without_network(sys.executable, "-m", __spec__.name, "--isolated", str(weights))
        os.execvpe(command[0], command, os.environ | {"HF_HOME": REAL_CACHE})

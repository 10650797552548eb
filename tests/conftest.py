"""The README's command leaves out tests with the mark `slow`, to stay under ten minutes. CI runs them after it."""

import functools
import gc
import os
import signal
import sys
from pathlib import Path

import pytest

import hermes.yamlfile
from tests.in_process import run_here

# Tests start Hermes hundreds of times, and without bytecode each start compiles it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# Each new home reads the bundled skills again. The nodes depend only on the text, and nothing changes them.
hermes.yamlfile.compose = functools.lru_cache(64)(hermes.yamlfile.compose)

# No test asks a real index. One that needs an index serves it, and names it in its config.
os.environ.update(PLUGIN_CATALOG_URL="off", SKILL_INDEX_URL="off", MCP_REGISTRY_URL="off")

# Files and folders that spend most of their time in other programs: tmux, ssh, git, pip and sandboxed commands.
SLOW_PLACES = [
    Path(__file__).parent / "plugins" / place
    for place in (
        "admin/catalogs",
        "admin/installer/test_other_formats.py",
        "admin/profiles/test_following.py",
        "admin/profiles/test_profiles.py",
        "admin/self_update",
        "compat/bundles/test_servers.py",
        "frontends/acp/test_joining.py",
        "frontends/terminal_chat/test_in_tmux.py",
        "frontends/terminal_chat/test_inline.py",
        "frontends/voice",
        "terminal/backends/test_mirror.py",
        "terminal/backends/test_ssh.py",
        "terminal/sandbox/test_commands.py",
        "terminal/sandbox/test_git.py",
        "terminal/sandbox/test_git_threads.py",
        "terminal/sandbox/test_home.py",
        "terminal/sandbox/test_network.py",
        "terminal/sandbox/test_signals.py",
        "tools/checkpoints/test_folders.py",
        "tools/checkpoints/test_left_out.py",
        "tools/checkpoints/test_rewind.py",
        "tools/checkpoints/test_saved_first.py",
        "tools/execute_code",
        "tools/receipt/test_commands.py",
        "work/test_evals.py",
    )
]
# The first sample needs the most migrations, so it stays among the quick tests.
LATER_SAMPLES = sorted(Path(__file__).parent.glob("formats/samples/*"))[1:]
NO_AUTHORITY = str(Path(__file__).with_name("no_authority.pem"))


@pytest.fixture(autouse=True)
def trust_no_real_site(request, home, monkeypatch):
    """Each HTTP client would spend 25 ms on reading the system's certificates, and no quick test needs them."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setenv("SSL_CERT_FILE", NO_AUTHORITY)
        home.environ["SSL_CERT_FILE"] = NO_AUTHORITY


@pytest.fixture
def in_process(home):
    """Make `home.run` call the command in this process, which is several times quicker. `home.start` is as it was.

    It is not for a home with plugins of its own, which would stay loaded, or for a test that sets `TZ`.
    """
    home.run = functools.partial(run_here, home)


def pytest_configure():
    """A run that was started with `&` ignores these signals, and so would every process that a test interrupts."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """Give the quick tests a worker more than there are cores, since they often wait for a timer or a process."""
    cores = yield
    is_chosen = "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ
    return cores + 1 if config.option.markexpr == "not slow" and not is_chosen else cores


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector off the millions of objects that the tests' imports make, as `hermes` itself does."""
    gc.set_threshold(40_000, 2)
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        needs_a_download = item.get_closest_marker("real_model") or item.get_closest_marker("package_index")
        is_second_engine = "sandbox" in item.path.parts and "landlock" in item.name  # most also run under bubblewrap
        is_in_slow_place = any(item.path.is_relative_to(place) for place in SLOW_PLACES)
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        is_later_sample = any(isinstance(each, Path) and each in LATER_SAMPLES for each in parameters)
        if needs_a_download or is_second_engine or is_in_slow_place or is_later_sample:
            item.add_marker(pytest.mark.slow)

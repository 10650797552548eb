"""Which tests are slow. The README's command leaves them out, to stay under ten minutes; CI runs them after it."""

import signal

import pytest

# These install things, or start a container, a browser, a model, a server or an SDK that takes long to come up.
SLOW = (
    "backends/test_contract.py::TestDocker",
    "backends/test_docker.py",
    "backends/test_contract.py::TestSsh",
    "backends/test_contract.py::TestModal",
    "backends/test_contract.py::TestDaytona",
    "backends/test_hosted.py",
    "browser/",
    "cluster/test_workers.py",
    "embedded/test_download.py",
    "installer/test_authoring.py",
    "installer/test_current_folder.py",
    "installer/test_installing.py",
    "memory_providers/hosted/",
    "platforms/test_matrix.py",
    "postgres/test_postgres.py",
    "profiles/test_bundled.py",
    "profiles/test_distributions.py",
    "providers/clouds/",
    "test_against_sdks.py",
    "test_official.py",
    # These move hundreds of megabytes, take hundreds of steps, or start a dozen processes.
    "test_200_megabytes_pass_through",
    "test_500_steps_finish_in_8k_and_step_3_can_be_read_back[failing]",
    "test_a_damaged_store_is_reported_kept_and_recovered",
    "test_an_imported_session_is_listed_found_resumed",
)
# The small version of each fault run stays.
KEPT = (
    "test_a_killed_install_leaves",
    "test_a_killed_update_leaves",
    "test_turns_survive_killed",
)


def pytest_configure():
    """A run that was started with `&` ignores these signals, and so would every process that a test interrupts."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        needs_a_download = item.get_closest_marker("real_model") or item.get_closest_marker("package_index")
        is_second_engine = "sandbox/" in item.nodeid and "landlock" in item.name  # most also run under bubblewrap
        if (
            needs_a_download
            or is_second_engine
            or (any(part in item.nodeid for part in SLOW) and not item.name.startswith(KEPT))
        ):
            item.add_marker(pytest.mark.slow)

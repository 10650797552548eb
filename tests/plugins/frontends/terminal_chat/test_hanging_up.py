import os
import pty
import signal
import threading
import time

import pytest


@pytest.mark.slow
def test_the_full_screen_chat_ends_though_it_went_on_drawing_after_its_terminal_closed(home, endpoint):
    asked, answered = threading.Event(), threading.Event()

    def think(body):
        asked.set()
        answered.wait(60)
        return "Too late."

    endpoint.default = think
    screen, terminal = pty.openpty()
    process = home.start(
        "--tui", stdin=terminal, stdout=terminal, stderr=terminal, env=home.environ | {"TERM": "xterm"}
    )
    os.close(terminal)
    try:
        drawn = b""
        while b"scripted" not in drawn:
            drawn += os.read(screen, 65536)
        os.write(screen, b"Hello.\r")
        while not asked.is_set():
            os.read(screen, 65536)
        os.close(screen)
        time.sleep(5)  # the spinner draws more frames than Textual queues
        process.send_signal(signal.SIGHUP)
        assert process.wait(20) > 0  # it exits by itself, and is not killed by the signal
    finally:
        answered.set()
        process.kill()
        process.wait()

"""What a turn's checkpoint costs in a tree that has not changed."""

from hermes.testing import call
from tests.benchmarks.table import Row

FILES, MAX_MILLISECONDS = 10_000, 200


def turn(contender):
    command = call("terminal", command="env true")  # not known to be harmless, so it gets a checkpoint
    return [contender.run("-z", "go", script=[command, "Done."]).elapsed * 1000]


def fill(workspace):
    for number in range(FILES):
        path = workspace / f"package{number // 500}/module{number // 20}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 100)
    (workspace / ".gitignore").write_text("build/\ndist/\n*.egg-info/\n*.py[cod]\n")


def measure(bench):
    full, without = bench.ours(), bench.ours()
    without.run("config", "set", "checkpoints.enabled", "false", script=[])
    for contender in (full, without):  # other guards look through the tree too
        fill(contender.workspace)
        turn(contender)
    [with_it], [bare] = bench.medians(turn, full, without)
    added = with_it - bare
    title = f"a turn with a checkpoint of {FILES:,} unchanged files"
    figures = f"{bare:.0f} ms", f"{with_it:.0f} ms", f"{added:+.0f} ms"
    yield Row(title, "no checkpoint", *figures, f"+{MAX_MILLISECONDS} ms", added < MAX_MILLISECONDS)

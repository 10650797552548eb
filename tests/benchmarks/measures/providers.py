"""What installed providers that nobody has chosen add to a start."""

import subprocess
import zipfile

from tests.benchmarks.table import Row
from tests.plugins.admin.installer.making import make_wheel

COUNT, MAX_MILLISECONDS = 20, 10
# A whole start varies by more than the target, so a first profile in an empty home imports the built-in plugins.
START = """
import pathlib, time, hermes
hermes.Profile(pathlib.Path.home() / "empty")
began = time.process_time()
hermes.Profile()
print(time.process_time() - began)
"""


def loading(contender):
    command = [contender.command[0].with_name("python"), "-c", START]
    environ = {"HOME": str(contender.folder)}
    return [min(float(subprocess.check_output(command, env=environ)) for _ in range(5)) * 1000]


def measure(bench):
    full, bare = bench.ours(), bench.ours()
    full.run("plugins", "install", str(make_wheel(full.folder, "p0", group="hermes.providers")), "-y", script=[])
    [site] = full.home.glob("plugins/.sites/*")
    for number in range(1, COUNT):
        zipfile.ZipFile(make_wheel(full.folder, f"p{number}", group="hermes.providers")).extractall(site)
    [with_them], [without] = bench.medians(loading, full, bare)
    added, figures = with_them - without, (f"{without:.1f} ms", f"{with_them:.1f} ms")
    name, target = f"loading the plugins, with {COUNT} providers that are not chosen", f"under +{MAX_MILLISECONDS} ms"
    yield Row(name, "without them", *figures, f"{added:+.1f} ms", target, added < MAX_MILLISECONDS)

"""Real counterparts, shared by all tests: an sshd on loopback, and an image made of this machine's programs."""

import getpass
import os
import re
import shutil
import socket
import subprocess
import tarfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.helpers import wait_until

pytest.register_assert_rewrite("hermes_builtins.terminal.contract")

# Small machines refuse podman's default limits, and crun refuses some of their cgroups.
CONTAINERS_CONF = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
"""


def need(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def rootfs(tmp_path_factory):
    root, busybox = tmp_path_factory.mktemp("rootfs"), need("busybox")
    for folder in ("bin", "dev", "etc", "proc", "root", "sys", "tmp", "var/tmp", "workspace"):
        (root / folder).mkdir(parents=True)
    for name in ("passwd", "group", "hosts", "resolv.conf"):
        (root / "etc" / name).write_text("root:x:0:0::/root:/bin/sh\n" * (name == "passwd"))
    for program in map(need, ["busybox", "bash", "script", "printenv"]):
        shutil.copy(program, root / "bin")
        for library in re.findall(r"/\S+", subprocess.run(["ldd", program], capture_output=True, text=True).stdout):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    for name in subprocess.check_output([busybox, "--list"], text=True).split():
        if not (root / "bin" / name).exists():
            (root / "bin" / name).symlink_to("busybox")
    (root / "tmp").chmod(0o1777)
    root.chmod(0o755)
    return root


class Podman:
    """An engine with a store of its own."""

    def __init__(self, folder):
        self.folder, self.program = folder, need("podman")
        need("runc")
        (folder / "containers.conf").write_text(CONTAINERS_CONF)
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/graph"\nrunroot = "{folder}/run"\n'
            f'rootless_storage_path = "{folder}/graph"\n'
        )
        self.variables = {
            "CONTAINERS_CONF": f"{folder}/containers.conf",
            "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf",
            "HERMES_DOCKER_BINARY": self.program,
        }

    def __call__(self, *arguments):
        return subprocess.check_output([self.program, *arguments], env=os.environ | self.variables, text=True).strip()

    def load(self, name, root, without=""):
        with tarfile.open(self.folder / "image.tar", "w") as archive:
            archive.add(root, ".", filter=lambda member: None if member.name == without else member)
        self("import", "--quiet", str(self.folder / "image.tar"), name)


@pytest.fixture(scope="session")
def podman(rootfs):
    folder = Path(subprocess.check_output(["mktemp", "-d"], text=True).strip())  # podman wants a short path
    engine = Podman(folder)
    try:
        try:
            engine.load("localhost/test", rootfs)
            engine("run", "--rm", "--network=none", "localhost/test", "true")
        except subprocess.CalledProcessError:
            pytest.skip("podman cannot run a container here")
        yield engine
        engine("rm", "--all", "--force", "--time=0")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def docker_config(home, podman):
    home.environ |= podman.variables
    offline = {"docker_network": False, "docker_extra_args": ["--pull=never"]}
    return {"backend": "docker", "docker_image": "localhost/test", **offline}


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """Its folder has the key `user`, and an `ssh` that keeps away from the user's own config and known hosts."""
    folder, server = tmp_path_factory.mktemp("sshd"), need("sshd")
    for name in ("host", "user", "stranger"):
        subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "far").mkdir()
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nPidFile none\n"
        f"StrictModes no\nUsePAM no\nPasswordAuthentication no\nSetEnv HOME={folder}/far\n"
        "KexAlgorithms curve25519-sha256\n"
    )
    (folder / "ssh").write_text(
        f'#!/bin/sh\nexec {need("ssh")} -F none -oUserKnownHostsFile="$HOME/known_hosts" -oControlPersist=1 "$@"\n'
    )
    (folder / "ssh").chmod(0o755)
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    with subprocess.Popen([server, "-D", "-E", folder / "log", "-f", folder / "config"]) as process:
        try:
            wait_until(lambda: (folder / "log").exists() and "listening" in (folder / "log").read_text())
            yield folder, port
        finally:
            process.terminate()


@pytest.fixture
def ssh_config(home, sshd, tmp_path):
    folder, port = sshd
    home.environ["PATH"] = f"{folder}:{home.environ['PATH']}"
    account = {"ssh_user": getpass.getuser(), "ssh_key": str(folder / "user")}
    return {"backend": "ssh", "ssh_host": "127.0.0.1", "ssh_port": port, "cwd": str(tmp_path), **account}


@pytest.fixture
def singularity_config(rootfs):
    if os.getuid() == 0 or not (shutil.which("apptainer") or shutil.which("singularity")):
        pytest.skip("needs apptainer, and a user other than root")
    return {"backend": "singularity", "singularity_image": str(rootfs)}


@pytest.fixture
def start_cloud(home, rootfs, tmp_path_factory):
    def start(kind):
        if not find_spec(kind.name):
            pytest.skip(f"the extra {kind.name} is not installed")
        if subprocess.run([need("bwrap"), "--bind", rootfs, "/", "--unshare-net", "/bin/true"]).returncode:
            pytest.skip("bubblewrap cannot run here")
        cloud = stack.enter_context(kind(tmp_path_factory.mktemp(kind.name), rootfs))
        home.environ |= cloud.variables
        return cloud

    with ExitStack() as stack:
        yield start

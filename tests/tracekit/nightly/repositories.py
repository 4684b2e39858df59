"""A bare repository and its clones."""

import subprocess
from pathlib import Path


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def publish(folder):
    """Commits the folder, and gives a bare repository that holds it."""
    remote = Path(f"{folder}-remote.git")
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    git(folder, "clone", "--bare", ".", remote)
    return remote


def clone(remote, folder, branch="main"):
    """Shallow, as CI makes them."""
    git(remote, "clone", "--depth=1", "--branch", branch, remote.as_uri(), folder)
    return folder

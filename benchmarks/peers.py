"""Peers are installed in environments of their own, outside the project's dependencies."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "TRACELOOP_TELEMETRY": "false",
    "EVALVIEW_TELEMETRY_DISABLED": "1",
}


def peer_python(name: str, *requirements: str) -> Path:
    """The interpreter of an environment with these packages, made on first use."""
    home = Path(tempfile.gettempdir()) / f"tracekit-peers-{os.getuid()}" / name
    python, ready = home / "bin/python", home / "ready"
    if not ready.exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, home], check=True)
        subprocess.run(
            [*uv, "pip", "install", "--compile-bytecode", "--python", python, *requirements], check=True
        )
        ready.touch()
    return python


def peer_environment() -> dict[str, str]:
    environment = {**os.environ, **NO_TELEMETRY}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return environment

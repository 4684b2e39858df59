"""A real S3 server and a real Dask cluster, on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

KEY, SECRET = "test-key", "test-secret"


def free_ports(count):
    with ExitStack() as sockets:
        return [
            sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for _ in range(count)
        ]


@contextmanager
def running(*command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def s3_server(folder, bucket):
    """SeaweedFS with one bucket. Gives the environment that its clients need."""
    from pyarrow.fs import S3FileSystem

    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with running(
        *("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *(
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=30",
        ),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
        cwd=folder,
    ):
        wait_for_port(ports["s3.port"])
        S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        ).create_dir(bucket)
        yield {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }


@contextmanager
def dask_cluster(folder, workers=2):
    """Gives the scheduler's address and the workers' processes, which nothing restarts."""
    [port] = free_ports(1)
    address, dask = f"tcp://127.0.0.1:{port}", (sys.executable, "-m", "dask")
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", *local, "--port", port, cwd=folder))
        worker = (
            *dask,
            "worker",
            address,
            *local,
            "--no-nanny",
            "--nthreads",
            1,
            "--local-directory",
            folder,
        )
        processes = [stack.enter_context(running(*worker, cwd=folder)) for _ in range(workers)]
        wait_for_port(port)
        yield address, processes


def wait_for_port(port):
    for _ in range(1200):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")

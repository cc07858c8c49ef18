"""The outside programs that check the deployment files, and servers of them on loopback."""

import contextlib
import shutil
import subprocess
from urllib.error import URLError
from urllib.request import urlopen

from tests.requirements import skip_if


def tool(name):
    path = shutil.which(name)
    skip_if(not path and f"{name} is not installed; .ci/run shows where to get it")
    return path


def run(name, *arguments, **options):
    result = subprocess.run([tool(name), *map(str, arguments)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def running(command, log, **options):
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, **options) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def fetch(port, path):
    """The body, or None unless the answer is 200."""
    try:
        with urlopen(f"http://127.0.0.1:{port}{path}", timeout=10) as answer:
            return answer.read().decode()
    except (URLError, ConnectionError):
        return None

"""Each folder here holds what a released commit stored. `python -m scripts.fixtures COMMIT` writes one."""

import tarfile
from pathlib import Path

import pytest

from tests.kafka import java
from tests.kafka.broker import Cluster
from tests.requirements import skip_if

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/models.tar.xz"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def unpack(request):
    """Unpacks one of the release's archives into a folder, and returns that."""

    def unpack_into(name, folder):
        with tarfile.open(request.param / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    return unpack_into


@pytest.fixture(scope="module")
def start_released_broker(unpack, tmp_path_factory):
    """Gives Apache Kafka on the very files that it had when the release stopped."""

    def start():
        skip_if(java.missing_tool())
        folder = tmp_path_factory.mktemp("kafka")
        unpack("broker", folder / "node-0" / "data")
        return Cluster(folder, settings={"log.retention.ms": -1})

    return start

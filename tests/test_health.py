import threading
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from blockboost.errors import BlockBoostError
from blockboost_worker.runtime.health import STALL_SECONDS, Health
from blockboost_worker.runtime.monitoring import MetricsServer


@pytest.fixture
def process():
    """A loop with a clock of its own, and what its metrics port says of it."""
    loop = SimpleNamespace(ready=threading.Event(), stop=threading.Event(), last_turn=0, now=0)
    loop.health = Health(lambda: loop.now)
    loop.health.watch(loop)

    def status(path):
        try:
            return urlopen(f"http://127.0.0.1:{loop.port}{path}").status
        except HTTPError as error:
            return error.code

    with MetricsServer("127.0.0.1", 0, loop.health) as server:
        loop.port, loop.status = server.server_address[1], status
        loop.probes = lambda: (status("/healthz"), status("/readyz"))
        yield loop
        server.shutdown()


def test_a_long_restore_is_healthy_and_only_a_running_loop_is_ready(process):
    process.now = process.last_turn = 10 * STALL_SECONDS
    assert process.probes() == (200, 503)
    process.ready.set()
    assert process.probes() == (200, 200)
    assert (process.status("/metrics"), process.status("/other")) == (200, 404)
    process.stop.set()
    assert process.probes() == (200, 503)


def test_a_hung_loop_is_unhealthy_whatever_other_threads_wait_for(process):
    process.ready.set()
    process.now = STALL_SECONDS + 1
    helper = threading.Thread(target=process.health.note_wait)
    helper.start()
    helper.join()
    assert process.probes() == (503, 503)
    process.health.note_wait()
    assert process.probes() == (200, 200)


def test_an_outage_of_kafka_is_no_reason_to_restart(process):
    process.ready.set()
    process.now = 10 * STALL_SECONDS
    process.health.note_outage()
    assert process.probes() == (200, 503)
    process.now = process.last_turn = process.now + 60
    assert process.probes() == (200, 200)


def test_a_port_in_use_is_named(process):
    with pytest.raises(BlockBoostError, match=f"port {process.port}"):
        MetricsServer("127.0.0.1", process.port, process.health)

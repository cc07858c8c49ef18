"""The look-up endpoint of a worker on Apache Kafka."""

import json
from http.client import HTTPConnection

import pytest

from blockboost import BlockBoostError, Deduplicator
from blockboost_worker.lookup.server import serve_lookups
from blockboost_worker.settings.lookup import LookupSettings
from blockboost_worker.stream.worker import Worker
from tests.kafka.broker import free_ports
from tests.stream import traffic

TOKEN = "a token for tests only"
RECORDS = [contact for _, contact in traffic.inserts(500)]
PERSON = max(RECORDS, key=lambda contact: sum(map(len, contact.values())))


def serve(worker, **settings):
    (port,) = free_ports(1)
    serve_lookups(worker, LookupSettings(lookup_port=port, **settings))
    return port


def ask(port, body, path="/lookup", method="POST", **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path, body if isinstance(body, bytes) else json.dumps(body), headers)
    with connection.getresponse() as response:
        data = response.read()
        return response.status, json.loads(data) if data.startswith(b"{") else data


def test_a_look_up_finds_what_the_library_finds_and_stores_nothing(deploy, model):
    app, library, (port,) = deploy(partitions=1), Deduplicator(model), free_ports(1)
    app.send([(record["id"], record) for record in RECORDS])
    library.add(RECORDS)
    app.process("worker", "--lookup-port", port).at_work()
    app.wait_until_applied()
    for record in RECORDS[:40]:
        status, answer = ask(port, {name.upper(): value for name, value in record.items() if name != "id"})
        found = [
            (each["id"], each["distance"], each["probability"], each["evidence"])
            for each in answer["matches"]
        ]
        assert (status, answer["model"]) == (200, model.id)
        assert sorted(found) == sorted((pair.left, *pair[2:5]) for pair in library.lookup([record]))
        assert [each[2] for each in found] == sorted((each[2] for each in found), reverse=True)
    assert PERSON["id"] in [each["id"] for each in ask(port, PERSON)[1]["matches"]]
    assert len(app.state()) == len(RECORDS)


def test_scopes_renames_and_bad_requests(deploy):
    app = deploy()
    nested = {"tenant": "x", "contact": {"mail": PERSON["email"]}} | PERSON
    del nested["email"]
    app.send([(PERSON["id"], nested)])
    with app.worker(scope="tenant", rename={"contact.mail": "email"}) as worker:
        worker.reach(1)
        port = serve(worker.service)
        (match,) = ask(port, nested)[1]["matches"]
        assert match["evidence"]["email"] == "agrees"
        assert ask(port, nested | {"tenant": "y"})[1]["matches"] == []
        mistakes = {
            "needs the field tenant": PERSON,
            "none of the model's fields": {"tenant": "x", "colour": "red"},
            "one JSON object": b"[1]",
            "nested at most": b'{"a":' * 5000 + b"1" + b"}" * 5000,
        }
        for reason, body in mistakes.items():
            status, answer = ask(port, body)
            assert (status, reason in answer["error"]) == (400, True)
        assert ask(port, nested, "/lookup?topic=other")[0] == 400
        assert ask(port, b"", **{"Content-Length": "9000000"})[0] == 413
        assert ask(port, nested, "/")[0] == 404
        assert ask(port, b"", method="GET")[0] == 405
        assert ask(port, nested, Host="shop.example")[0] == 403
        assert ask(port, nested, Origin="https://shop.example")[0] == 403

        guarded = serve(worker.service, lookup_token=TOKEN + "\n")
        assert ask(guarded, nested)[0] == ask(guarded, nested, Authorization="Bearer wröng")[0] == 401
        assert ask(guarded, nested, Authorization=f"Bearer {TOKEN}", Host="worker.example")[0] == 200
    assert ask(port, nested)[0] == 503


def test_it_is_refused_for_a_shard(deploy):
    with pytest.raises(BlockBoostError, match="needs a single worker"):
        serve(Worker(deploy().settings(shards=2)))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"lookup_host": "0.0.0.0"}, "need --lookup-token"), ({"lookup_token": ""}, "at least 16")],
)
def test_settings_that_would_expose_the_index_are_refused(settings, reason):
    with pytest.raises(BlockBoostError, match=reason):
        LookupSettings.from_layers({"lookup_port": 8080} | settings)

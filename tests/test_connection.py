"""Settings passed to librdkafka, and real Kafka with TLS, SASL and access rules."""

import shutil

import pytest
from confluent_kafka.admin import ResourceType

from blockboost.errors import BlockBoostError
from blockboost_worker import cli
from blockboost_worker.demo import contacts
from blockboost_worker.kafka import connection
from blockboost_worker.kafka.connection import client_config, connect
from blockboost_worker.settings.connection import ConnectionSettings
from tests.kafka import java
from tests.kafka.broker import free_ports
from tests.kafka.secured import PASSWORD, SecuredCluster, make_certificate, token_endpoint
from tests.messages.running import place, recall, wait_until_applied, worker_process
from tests.requirements import skip_if


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    skip_if(java.missing_tool() or (not shutil.which("openssl") and "openssl is not installed"))
    with SecuredCluster(tmp_path_factory.mktemp("secured")) as cluster:
        # Exactly the rights that the manual lists.
        cluster.allow("ann", ResourceType.TOPIC, "contacts", ["READ", "DESCRIBE_CONFIGS"])
        cluster.allow("ann", ResourceType.TOPIC, "pairs", ["CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS"])
        cluster.allow("ann", ResourceType.GROUP, "pairs", ["READ"])
        cluster.allow("ann", ResourceType.TRANSACTIONAL_ID, "pairs", ["WRITE"])
        cluster.create_topic("contacts", 2)
        yield cluster


def flags(login):
    return [word for name, value in login.items() for word in ("--kafka", f"{name}={value}")]


def test_settings_arrive_from_toml_variables_and_files(tmp_path):
    (tmp_path / "password").write_text("secret\r\n")
    (tmp_path / "app.toml").write_text(
        "[kafka]\nssl.ca.location = 'ca.pem'\nsocket.keepalive.enable = true\n"
    )
    variables = {"BLOCKBOOST_KAFKA__SASL_PASSWORD": f"file:{tmp_path / 'password'}"}
    _, settings = cli.parse(
        ["check", *place("b", "i", "o"), "--config", str(tmp_path / "app.toml")], variables
    )
    expected = {"sasl.password": "secret", "ssl.ca.location": "ca.pem", "socket.keepalive.enable": "true"}
    assert client_config(settings).items() >= expected.items()
    assert "password" not in repr(settings)


@pytest.mark.parametrize("name", ["acks", "topic.acks", "ISOLATION_LEVEL", "enable.auto.commit"])
def test_an_override_that_would_break_a_guarantee_is_refused(name):
    with pytest.raises(BlockBoostError, match="cannot be set"):
        cli.parse(["worker", *place("b", "i", "o"), "--kafka", f"{name}=0"], {})


@pytest.mark.parametrize(
    ("kafka", "cause"),
    [
        ({}, "cannot reach Kafka .*refused"),
        ({"colour": "red"}, "colour"),
        ({"ssl.key.pem": "file:"}, "cannot read"),
    ],
)
def test_a_wrong_address_or_setting_is_named(monkeypatch, kafka, cause):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    with pytest.raises(BlockBoostError, match=cause):
        connect(ConnectionSettings(bootstrap=f"127.0.0.1:{free_ports(1)[0]}", kafka=kafka))


def test_the_worker_runs_with_scram_over_tls(secured, tmp_path):
    records, matches = contacts.generate(1500, seed=3)
    secured.produce("contacts", records.to_pylist())
    application = [*place(secured.listener_bootstrap, "contacts", "pairs"), *flags(secured.login())]
    assert cli.main(["check", *application]) == 0
    with worker_process(application, tmp_path) as worker:
        wait_until_applied(secured, "pairs", len(records), worker)
        assert cli.main(["check", *application]) == 0
    assert recall(secured.read_json("pairs"), matches) > 0.5
    assert PASSWORD not in worker.output()


@pytest.mark.parametrize("mechanism", ["PLAIN", "OAUTHBEARER"])
def test_other_mechanisms_log_in(secured, mechanism):
    with token_endpoint("ann") as url:
        oauth = {"method": "oidc", "client.id": "ann", "client.secret": "s", "token.endpoint.url": url}
        login = secured.login() | {"sasl.mechanism": mechanism}
        if mechanism == "OAUTHBEARER":
            login |= {f"sasl.oauthbearer.{name}": value for name, value in oauth.items()}
        assert (
            cli.main(["check", *place(secured.listener_bootstrap, "contacts", "pairs"), *flags(login)]) == 0
        )


def test_a_wrong_password_gets_one_line(secured, capfd):
    login = secured.login() | {"sasl.password": "wrong-horse"}
    assert cli.main(["check", *place(secured.listener_bootstrap, "contacts", "pairs"), *flags(login)]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "refused the login" in line
    assert "horse" not in line


def test_an_untrusted_broker_and_a_forgotten_protocol_are_named(secured, monkeypatch, tmp_path):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    stranger = {"ssl.ca.location": str(make_certificate(tmp_path, "stranger")[0])}
    for login, cause in ((secured.login() | stranger, "TLS with Kafka"), ({}, "security.protocol")):
        with pytest.raises(BlockBoostError, match=cause):
            connect(ConnectionSettings(bootstrap=secured.listener_bootstrap, kafka=login))


def test_check_names_every_missing_right(secured, capsys):
    secured.allow("bob", ResourceType.TOPIC, "reports", ["DESCRIBE"])
    secured.create_topic("reports")
    login = secured.login() | {"sasl.mechanism": "PLAIN", "sasl.username": "bob"}
    assert cli.main(["check", *place(secured.listener_bootstrap, "contacts", "reports"), *flags(login)]) == 1
    failures = [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAIL")]
    for line, subject in zip(failures, ["creat", "group", "transactions", "contacts"], strict=True):
        assert subject in line

"""A real PostgreSQL, and real Debezium streaming its changes, on loopback."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.kafka import java
from tests.kafka.broker import free_ports, wait_for, write_properties

_CONNECTOR = "io.debezium:debezium-connector-postgres:3.7.1.Final"


def postgres_programs():
    """The folder of the server's programs, which Debian keeps off the path, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __enter__(self):
        (self.port,) = free_ports(1)
        self._programs = postgres_programs()
        # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
        self._folder = Path(tempfile.mkdtemp(prefix="blockboost-postgres-"))
        how = {"cwd": self._folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:
            how["user"] = "nobody"
            shutil.chown(self._folder, "nobody")
        create = ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([self._programs / "initdb", *create], check=True, **how)
        serve = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "--wal_level=logical"]
        self._process = subprocess.Popen([self._programs / "postgres", *serve], **how)
        ready = [self._programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_for(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL to start")
        return self

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self._folder)

    def sql(self, statement, input=None):
        client = [self._programs / "psql", "-Xq", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]
        subprocess.run([*client, "-c", statement], input=input, check=True)


@contextlib.contextmanager
def debezium(folder, kafka, postgres, connectors):
    """`connectors` maps a topic prefix to settings beyond the defaults. Table T becomes PREFIX.public.T."""
    (port,) = free_ports(1)
    worker = {
        "bootstrap.servers": kafka.bootstrap,
        "listeners": f"http://127.0.0.1:{port}",
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "offset.storage.file.filename": folder / "offsets",
        "plugin.discovery": "service_load",
    }
    files = [write_properties(folder / "connect.properties", worker)]
    for number, (prefix, settings) in enumerate(connectors.items()):
        connector = {
            "name": prefix,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": postgres.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "slot.name": f"slot_{number}",
            "publication.name": f"publication_{number}",
            "topic.prefix": prefix,
            "topic.creation.default.partitions": 3,
            "topic.creation.default.replication.factor": 1,
        }
        files.append(write_properties(folder / f"{prefix}.properties", connector | settings))
    path = f"{java.classpath(*java.KAFKA)}:{java.classpath(_CONNECTOR)}"
    command = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=WARN", "-cp", path]
    with (folder / "connect.log").open("w") as log:
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        process = subprocess.Popen([*command, main, *files], stdout=log, stderr=subprocess.STDOUT)
    try:
        yield
    finally:
        process.kill()
        process.wait()

"""Java programs, fetched once with Maven into the user's cache."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

KAFKA = (
    "org.apache.kafka:kafka_2.13:4.4.0",
    "org.apache.kafka:kafka-tools:4.4.0",
    "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5",
)
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def missing_tool():
    """Why Kafka cannot run here, or None."""
    for program, name in (("java", "Java 17"), ("mvn", "Maven")):
        if shutil.which(program) is None:
            return f"{name} is not installed, and Apache Kafka needs it"
    return None


def classpath(*artifacts):
    """A class path with these GROUP:NAME:VERSION artifacts and all that they depend on."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "blockboost-tests"
    folder = cache / hashlib.sha256(" ".join(artifacts).encode()).hexdigest()[:16]
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            _fetch(artifacts, folder)
    return f"{folder}/*"


def _fetch(artifacts, folder):
    dependency = (
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    )
    dependencies = "".join(dependency.format(*artifact.split(":")) for artifact in artifacts)
    with tempfile.TemporaryDirectory(dir=folder.parent) as build:
        project, jars = Path(build, "pom.xml"), Path(build, "jars")
        project.write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>local</groupId><artifactId>jars</artifactId>"
            f"<version>0</version><dependencies>{dependencies}</dependencies></project>"
        )
        command = ["mvn", "-q", "-B", "-f", project, _COPY_DEPENDENCIES, f"-DoutputDirectory={jars}"]
        subprocess.run(command, check=True)
        jars.rename(folder)

import contextlib
import signal
import subprocess
import sys

import pytest
import yaml

from blockboost_worker.demo import contacts
from scripts.generate import ROOT
from tests.commands.running import ENVIRONMENT
from tests.deploy.tools import fetch, run, running, tool
from tests.kafka.broker import free_ports, wait_for

TARGETS = [ROOT / "k8s" / "base", *sorted((ROOT / "k8s" / "overlays").iterdir())]


def operator_kind(kind):
    """Stands in for one of the Prometheus operator's definitions, without its schema."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Talks to a real API server, which takes only pods of the restricted profile."""
    folder = tmp_path_factory.mktemp("kubernetes")
    etcd_url, peer_url, server = (f"127.0.0.1:{port}" for port in free_ports(3))
    run("openssl", "genrsa", "-out", folder / "key", 2048)
    (folder / "tokens").write_text("test-token,test,test,system:masters\n")
    (folder / "config").write_text("")
    etcd = [tool("etcd"), f"--data-dir={folder / 'etcd'}", f"--listen-peer-urls=http://{peer_url}"]
    etcd += [f"--listen-client-urls=http://{etcd_url}", f"--advertise-client-urls=http://{etcd_url}"]
    api = [
        tool("kube-apiserver"),
        f"--etcd-servers=http://{etcd_url}",
        f"--secure-port={server.partition(':')[2]}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder / 'tokens'}",
        f"--service-account-key-file={folder / 'key'}",
        f"--service-account-signing-key-file={folder / 'key'}",
        "--service-account-issuer=test",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    flags = [
        f"--server=https://{server}",
        f"--certificate-authority={folder / 'apiserver.crt'}",
        "--token=test-token",
    ]
    flags += [f"--kubeconfig={folder / 'config'}", f"--cache-dir={folder / 'cache'}", "--warnings-as-errors"]
    ask = [tool("kubectl"), *flags, "get", "namespace", "default"]
    with running(etcd, folder / "etcd.log"), running(api, folder / "api.log"):
        wait_for(lambda: subprocess.run(ask, capture_output=True).returncode == 0, "the API server")
        run("kubectl", *flags, "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
        kinds = yaml.safe_dump_all(map(operator_kind, ["PodMonitor", "PrometheusRule"]))
        run("kubectl", *flags, "apply", "-f", "-", input=kinds)
        run("kubectl", *flags, "wait", "--for=condition=Established", "crd", "--all")
        yield lambda *arguments: run("kubectl", *flags, *arguments)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_an_api_server_accepts_it(kubectl, target):
    answer = kubectl("apply", "--dry-run=server", "--validate=strict", "-k", target)
    assert answer.count("created (server dry run)") == len(rendered(target))


def rendered(target):
    return list(yaml.safe_load_all(run("kubectl", "kustomize", target)))


def workloads(target):
    return [each for each in rendered(target) if each["kind"] in ("Deployment", "StatefulSet", "CronJob")]


class Pod:
    """A workload's container as a process, with its own arguments, variables and mounted settings."""

    def __init__(self, workload, ordinal, config_maps, folder, overrides):
        spec = workload["spec"].get("jobTemplate", workload)["spec"]["template"]["spec"]
        (self.container,) = spec["containers"]
        self.root, (self.port,) = folder / f"{workload['metadata']['name']}-{ordinal}", free_ports(1)
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            place = self.root / mount["mountPath"].lstrip("/")
            place.mkdir(parents=True)
            if source := volumes[mount["name"]].get("configMap"):
                for name, text in config_maps[source["name"]].items():
                    (place / name).write_text(text)
        downward = {"metadata.labels['apps.kubernetes.io/pod-index']": str(ordinal)}
        self.environment = ENVIRONMENT | overrides | {"BLOCKBOOST_METRICS_PORT": str(self.port)}
        for variable in self.container["env"]:
            value = variable.get("value") or downward[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            self.environment[variable["name"]] = f"{self.root}{value}" if value.startswith("/") else value

    def start(self, stack):
        command = [sys.executable, "-m", "blockboost_worker", *self.container["args"]]
        self.process = stack.enter_context(running(command, self.root / "log", env=self.environment))
        return self

    def passes(self, probe):
        assert self.process.poll() is None, (self.root / "log").read_text()
        return fetch(self.port, self.container[probe]["httpGet"]["path"])

    def ends_well(self):
        assert self.process.wait(120) == 0, (self.root / "log").read_text()


@pytest.mark.parametrize(("target", "retrains"), [("overlays/resolver", True), ("overlays/sharded", False)])
def test_the_rendered_containers_find_pairs_and_stop_cleanly(kafka, unique, tmp_path, target, retrains):
    """Between them they hold every container. Only broker, topics and ports are the test's own."""
    target = ROOT / "k8s" / target
    table, matches = contacts.generate(1200)
    kafka.produce(kafka.create_topic(unique("in"), 2), table.to_pylist())
    overrides = {
        "BLOCKBOOST_BOOTSTRAP": kafka.bootstrap,
        "BLOCKBOOST_INPUT": unique("in"),
        "BLOCKBOOST_OUTPUT": unique("out"),
    }
    config_maps = {
        each["metadata"]["name"]: each["data"] for each in rendered(target) if each["kind"] == "ConfigMap"
    }
    services, jobs = [], []
    for workload in workloads(target):
        for ordinal in range(workload["spec"].get("replicas", 1)):
            pod = Pod(workload, ordinal, config_maps, tmp_path, overrides)
            (jobs if workload["kind"] == "CronJob" else services).append(pod)

    def found_most():
        pairs = {frozenset((event["left"], event["right"])) for event in kafka.read_json(unique("out"))}
        return len(pairs & set(map(frozenset, matches))) > 0.7 * len(matches)

    with contextlib.ExitStack() as stack:
        for pod in services:
            pod.start(stack)
        wait_for(lambda: all(pod.passes("readinessProbe") for pod in services), "readiness")
        assert all(pod.passes("livenessProbe") for pod in services)
        wait_for(found_most, "the pairs")
        for job in jobs if retrains else []:
            job.start(stack).ends_well()
        for pod in services:
            pod.process.send_signal(signal.SIGTERM)
        for pod in services:
            pod.ends_well()


def test_monitoring_changes_no_container_and_scrapes_a_port_that_they_have():
    monitored = ROOT / "k8s" / "overlays" / "prometheus"
    assert workloads(monitored) == workloads(ROOT / "k8s" / "base")
    by_kind = {each["kind"]: each["spec"] for each in rendered(monitored) if "spec" in each}
    monitor, pod = by_kind["PodMonitor"], by_kind["Deployment"]["template"]
    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    (port,) = pod["spec"]["containers"][0]["ports"]
    assert port["name"] == monitor["podMetricsEndpoints"][0]["port"]
    assert f"BLOCKBOOST_METRICS_PORT={port['containerPort']}" in (ROOT / "deploy" / "Dockerfile").read_text()

"""Starting the cluster, from inside its namespaces. Nothing there has a route to the world, or to the real host."""

import hashlib
import io
import json
import os
import secrets
import socket
import subprocess
import tarfile
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sluiced.places.kubernetes.containers import HELPER_IMAGE
from tests.support.cluster import plugin
from tests.support.cluster.programs import PLUGINS
from tests.support.tars import add
from tests.support.waiting import until

VARIABLE = "TESTS_CLUSTER"
NAME, PORT = "127.0.0.1", 6443

_SANDBOX_IMAGE = "localhost/sandbox:1"
# The kubelet would set these in the host's kernel. It is shown files that have the values already.
_TUNED = {"vm/overcommit_memory": "1", "kernel/panic": "10", "kernel/panic_on_oops": "1"}
_KUBELET = {
    "kind": "KubeletConfiguration",
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "address": NAME,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "evictionHard": {"nodefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "oomScoreAdj": 0,
    "resolvConf": "",
    "volumePluginDir": "/run/volumes",
    **dict.fromkeys(("failSwapOn", "failCgroupV1", "makeIPTablesUtilChains", "localStorageCapacityIsolation"), False),
}


def is_here():
    return VARIABLE in os.environ


def home():
    return Path(os.environ[VARIABLE])


def kubectl(*args, check=True, input=None):
    """As the cluster's admin, in the namespace `sluice`."""
    command = ["kubectl", "--kubeconfig", home() / "admin.json", "--cache-dir", home() / "kubectl", "-n", "sluice"]
    done = subprocess.run([*command, *map(str, args)], capture_output=True, text=True, input=input)
    assert not (check and done.returncode), done.stderr
    return done.stdout


def pid_of(program):
    return int((home() / f"{program}.pid").read_text())


def write_kubeconfig(path, token, port=PORT):
    server = {"server": f"https://{NAME}:{port}", "certificate-authority": str(home() / "certs/apiserver.crt")}
    parts = {"cluster": server, "user": {"token": token}, "context": {"cluster": "test", "user": "test"}}
    config = {f"{kind}s": [{"name": "test", kind: part}] for kind, part in parts.items()}
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "test", **config}))
    return path


def load_image(tag, files, user, command=("sh",)):
    """`files` is a tar of the whole image."""
    settings = {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": command, "User": "" if user == "root" else user}
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(files).hexdigest()}"]}
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
    config = {"architecture": architecture, "os": "linux", "rootfs": layers, "config": settings}
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for name, data in (("config.json", config), ("manifest.json", manifest)):
            add(tar, name, json.dumps(data).encode())
        add(tar, "layer.tar", files)
    command = ["ctr", "--namespace=k8s.io", "images", "import", "--snapshotter=native", "-"]
    until(lambda: subprocess.run(command, input=archive.getvalue(), capture_output=True).returncode == 0)
    return tag


def start():
    _isolate()
    _start_runtime()
    _start_api_server()
    plugin.start(home() / "admin.json")
    credentials = {"kubeconfig": home() / "admin.json"}
    alone = {**credentials, "leader-elect": "false", "secure-port": 0, "kube-api-qps": 200, "kube-api-burst": 400}
    _spawn("kubelet", {**credentials, "config": _file("kubelet.json", json.dumps(_KUBELET)), "hostname-override": NAME})
    _spawn("kube-scheduler", alone)
    _spawn(
        "kube-controller-manager",
        {
            **alone,
            "service-account-private-key-file": home() / "accounts.pem",
            "root-ca-file": home() / "certs/apiserver.crt",
            "flex-volume-plugin-dir": "/run/volumes",
            "node-monitor-grace-period": "25s",
            "controllers": "job,garbagecollector,serviceaccount,serviceaccount-token,nodelifecycle,resourcequota,"
            "root-ca-cert-publisher,ttl-after-finished",
        },
    )
    until(lambda: kubectl("get", "nodes", "-o", "jsonpath={.items[*].spec}", check=False) == "{}")


def _isolate():
    def mount(*args):
        subprocess.run(["mount", *map(str, args)], check=True)

    socket.sethostname("localhost")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for path in ("/run", "/var/lib", "/var/log"):
        mount("-t", "tmpfs", "none", path)
    mount("--bind", "/proc/sys/net", "/proc/sys/net")  # This part belongs to the namespace, and stays writable.
    mount("--rbind", "/proc/sys", "/proc/sys")
    mount("-o", "remount,bind,ro", "/proc/sys")
    for name, value in _TUNED.items():
        mount("--bind", _file(name.replace("/", "-"), f"{value}\n"), f"/proc/sys/{name}")
    mount("--make-rshared", "/")


def _start_runtime():
    addresses = {"type": "host-local", "subnet": "10.88.0.0/22", "routes": [{"dst": "0.0.0.0/0"}]}
    _file("network/pods.conf", json.dumps({"cniVersion": "0.3.1", "name": "pods", "type": "ptp", "ipam": addresses}))
    config = f"""version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{_SANDBOX_IMAGE}"
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.bin_dir = "{PLUGINS}"
cni.conf_dir = "{home() / "network"}"
"""
    _spawn("containerd", {"config": _file("containerd.toml", config)})
    with tarfile.open(fileobj=(files := io.BytesIO()), mode="w") as tar:
        add(tar, "sleep", Path("/bin/busybox").read_bytes(), mode=0o755)
    load_image(_SANDBOX_IMAGE, files.getvalue(), "root", ["/sleep", "1000000"])
    with tarfile.open(fileobj=(files := io.BytesIO()), mode="w") as tar:
        add(tar, "bin", type=tarfile.DIRTYPE, mode=0o755)
        add(tar, "bin/sh", Path("/bin/busybox").read_bytes(), mode=0o755)  # This shell has all the tools built in.
    load_image(f"docker.io/library/{HELPER_IMAGE}", files.getvalue(), "root")


def _start_api_server():
    token, store = secrets.token_hex(16), f"http://{NAME}:2379"
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    key = _file("accounts.pem", ec.generate_private_key(ec.SECP256R1()).private_bytes(*form).decode())
    _spawn("etcd", {"data-dir": "/var/lib/etcd", "listen-client-urls": store, "advertise-client-urls": store})
    _spawn(
        "kube-apiserver",
        {
            **dict.fromkeys(("bind-address", "advertise-address"), NAME),
            **dict.fromkeys(("service-account-key-file", "service-account-signing-key-file"), key),
            "service-account-issuer": "https://localhost",
            "etcd-servers": store,
            "cert-dir": home() / "certs",
            "token-auth-file": _file("tokens.csv", f"{token},admin,admin,system:masters\n"),
            "authorization-mode": "RBAC",
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.96.0.0/24",
        },
    )
    write_kubeconfig(home() / "admin.json", token)
    until(lambda: kubectl("get", "--raw", "/readyz", check=False) == "ok", every_s=0.5)


def _spawn(program, flags):
    with (home() / f"{program}.log").open("wb") as log:
        command = [program, *(f"--{name}={value}" for name, value in flags.items())]
        _file(f"{program}.pid", str(subprocess.Popen(command, stdout=log, stderr=log, cwd=home()).pid))


def _file(name, text):
    (path := home() / name).parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path

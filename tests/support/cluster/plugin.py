"""A stand-in for a network plugin, which enforces the two shipped policies, and for the API's address among pods.

It acts on a label after as many seconds as the pod's annotation `lag` says, as Cilium does. With "never", it does not.
"""

import socket
import subprocess
import threading

API_HOST = "10.96.0.1"

_RULES = """table inet plugin {
  set cut { type ipv4_addr; }
  set closed { type ipv4_addr; }
  chain input { type filter hook input priority 0; ip saddr @cut drop; }
  chain forward { type filter hook forward priority 0; ip saddr @cut drop; ip daddr @closed ct state new drop; }
}"""
_FIELDS = r'jsonpath={.status.podIP},{.metadata.labels.sluice\.network},{.metadata.annotations.lag}{"\n"}'


def start(kubeconfig):
    subprocess.run(["ip", "address", "add", API_HOST, "dev", "lo"], check=True)
    _nft(_RULES)
    threading.Thread(target=_answer, args=(socket.create_server((API_HOST, 443)),), daemon=True).start()
    threading.Thread(target=_enforce, args=(kubeconfig,), daemon=True).start()


def _answer(listener):
    while True:
        listener.accept()[0].close()


def _enforce(kubeconfig):
    """No address is given out twice in the life of a test cluster."""
    command = ["kubectl", "--kubeconfig", kubeconfig, "--cache-dir=/run/kubectl", "get", "pods", "-Aw", "-o", _FIELDS]
    while True:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
            for address, label, lag in (line.strip().split(",") for line in watch.stdout):
                if address and label and lag != "never":
                    _nft(f"add element inet plugin closed {{ {address} }}")
                    if label == "none":
                        threading.Timer(float(lag or 0), _nft, [f"add element inet plugin cut {{ {address} }}"]).start()


def _nft(rules):
    subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)

"""The real API server of Kubernetes on a real etcd, with RBAC. No container runs: a stand-in for the kubelet runs each
pod's command as a process, with the pod's variables and secrets, and reports on it as a kubelet would."""

import base64
import json
import os
import signal
import threading

from daemons import Daemons, eventually, free_port
from ours import BUILD

IMAGE = "fairfeed"  # the one image that the stand-in can pull


class Kubernetes(Daemons):
    def __init__(self, folder):
        super().__init__(folder)
        self.env |= {"PATH": f"{BUILD}:{BUILD}/conda-clusters/bin:{self.env['PATH']}", "HOME": str(folder),
                     "KUBECONFIG": str(folder / "admin.json")}
        self.port = free_port()
        self.room = 100  # pods that the node can hold
        self.pods = {}
        self.stopping = threading.Event()
        self.kubelet = threading.Thread(target=self.be_the_kubelet)

    def start(self):
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.spawn("etcd", "etcd", "--data-dir=etcd", f"--listen-client-urls={clients}",
                   f"--advertise-client-urls={clients}", f"--listen-peer-urls={peers}",
                   f"--initial-advertise-peer-urls={peers}", f"--initial-cluster=default={peers}")
        secret = os.urandom(16).hex()
        (self.folder / "tokens.csv").write_text(f"{secret},admin,1,system:masters\n")
        self.ok("openssl genrsa -out accounts.key 2048")
        self.spawn("api", "kube-apiserver", f"--etcd-servers={clients}", "--cert-dir=certs", "--bind-address=127.0.0.1",
                   f"--secure-port={self.port}", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                   "--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-account-issuer=test",
                   "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
                   "--service-cluster-ip-range=10.0.0.0/24")
        self.write_config("admin.json", secret)
        eventually(lambda: self.sh("kubectl get --raw /readyz").stdout == "ok", lambda: self.log("api")[-3000:])
        self.kubelet.start()

    def __exit__(self, *error):
        self.stopping.set()
        if self.kubelet.is_alive():
            self.kubelet.join()
        super().__exit__()

    def write_config(self, name, token):
        cluster = {"server": f"https://127.0.0.1:{self.port}", "tls-server-name": "kubernetes",
                   "certificate-authority": f"{self.folder}/certs/apiserver.crt"}
        (self.folder / name).write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "c",
            "clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "c", "user": {"token": token}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}]}))
        return self.folder / name

    def get(self, what):
        return json.loads(self.ok(f"kubectl get {what} -o json"))

    def be_the_kubelet(self):
        while not self.stopping.wait(0.3):
            for pod in self.get("pods -A")["items"]:
                self.tend(pod, pod["metadata"]["name"], "-n " + pod["metadata"]["namespace"])

    def tend(self, pod, name, where):
        container, process = pod["spec"]["containers"][0], self.pods.get(name)

        def report(phase, state=None, **more):
            status = {"phase": phase, **more}
            if state:
                status["containerStatuses"] = [{"name": container["name"], "image": container["image"], "imageID": "",
                                                "ready": False, "restartCount": 0, "state": state}]
            self.sh(f"kubectl patch pod {name} {where} --subresource=status --type=merge --patch-file=/dev/stdin",
                    input=json.dumps({"status": status}))

        if "deletionTimestamp" in pod["metadata"]:
            if process and process.poll() is None:
                process.send_signal(signal.SIGTERM)
            else:
                self.sh(f"kubectl delete pod {name} {where} --grace-period=0 --force")
        elif process:
            if process.poll() is not None and pod["status"]["phase"] == "Running":
                code = process.returncode if process.returncode >= 0 else 128 - process.returncode
                has_message = code != 0 and container["terminationMessagePolicy"] == "FallbackToLogsOnError"
                report("Failed" if code else "Succeeded", {"terminated": {
                    "exitCode": code, "reason": "Error" if code else "Completed",
                    "message": self.log(name)[-2048:] if has_message else ""}})
        elif sum(each.poll() is None for each in self.pods.values()) >= self.room:
            report("Pending", conditions=[{"type": "PodScheduled", "status": "False", "reason": "Unschedulable",
                                           "message": "Insufficient cpu"}])
        elif container["image"] != IMAGE:
            report("Pending", {"waiting": {"reason": "ErrImagePull", "message": f"no image {container['image']}"}})
        else:
            binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": "node"}}
            if self.sh(f"kubectl create {where} -f -", input=json.dumps(binding)).returncode == 0:
                self.run(pod, container, name, where)
                report("Running", {"running": {}})

    def run(self, pod, container, name, where):
        def secret(secret_name, key):
            return base64.b64decode(self.get(f"secret {secret_name} {where}")["data"][key]).decode()

        variables = {each["name"]: each["value"] if "value" in each else
                     secret(*map(each["valueFrom"]["secretKeyRef"].get, ("name", "key"))) for each in container["env"]}
        words = [word.replace("$$", "$") for word in container["command"] + container["args"]]
        for mount in container.get("volumeMounts", []):
            source = next(each for each in pod["spec"]["volumes"] if each["name"] == mount["name"])["secret"]
            folder = self.folder / name / mount["name"]
            folder.mkdir(parents=True)
            for item in source["items"]:
                (folder / item["path"]).write_text(secret(source["secretName"], item["key"]))
            words = [word.replace(mount["mountPath"], str(folder)) for word in words]
        self.pods[name] = self.spawn(name, *words, **variables)

"""Pilots. Those on Slurm run twice: on a real one, and on a second fairfeed queue that stands in for it."""

import collections
import re
import time
from pathlib import Path

import pytest
from daemons import eventually
from kubernetes import Kubernetes
from ours import Ours
from real_slurm import RealSlurm

EXAMPLES = Path(__file__).parents[2] / "examples/kubernetes"
GATED = "--shell -- 'echo $FAIRFEED_ATTEMPT >>runs; until [ -e go ]; do sleep 0.05; done'"


class StandIn(Ours):
    def start(self):
        super().start()
        (self.folder / "wrappers").mkdir()
        for name in ("sbatch", "squeue", "scancel"):
            # Our sbatch stores no script that has a token, so that goes in a file.
            saving = f'file=$(mktemp -p {self.folder}); cat >$file; set -- "$@" --wrap "exec sh $file"\n'
            (self.folder / "wrappers" / name).write_text(
                f'#!/bin/sh\n{saving if name == "sbatch" else ""}'
                f'FAIRFEED_QUEUE={self.folder}/queue exec {self.folder}/bin/{name} "$@"\n')
            (self.folder / "wrappers" / name).chmod(0o755)


class Queue(Ours):
    """A queue with no worker of its own."""

    def __init__(self, folder, flags=""):
        super().__init__(folder, "-j 0 " + flags)

    def pilot(self, on, flags, *site_flags):
        return self.spawn("pilot", "fairfeed", "pilot", "--on", on, "--connect", self.url, "--interval=1s",
                          *flags.split(), "--", *site_flags)

    def workers(self, *states):
        return [each["name"] for each in self.json("workers")["workers"] if each["state"] in states]

    def total(self, state):
        return self.json("status")["total"][state]

    def until(self, holds):
        return eventually(holds, lambda: self.log("pilot") + self.ok("fairfeed workers; fairfeed ps"))

    def is_clean(self):
        return self.json("token list")["tokens"] == [] and not self.workers("pending", "idle", "busy", "gone")


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.slow)])
def slurm(request, tmp_path):
    with (RealSlurm if request.param == "real" else StandIn)(tmp_path / "cluster") as cluster:
        yield cluster


@pytest.fixture
def queue(slurm, tmp_path):
    with Queue(tmp_path / "ours") as server:
        server.env |= {"SLURM_CONF": slurm.env.get("SLURM_CONF", ""),
                       "PATH": server.env["PATH"].replace("/bin:", f"/bin:{slurm.folder}/wrappers:", 1)}
        yield server


def test_many_short_jobs_cost_a_few_pilots_which_then_leave(slurm, queue):
    queue.ok("fairfeed submit --need cpus=3 -- true; fairfeed submit --timeout 1d -- true")
    queue.pilot("slurm", "--max 2 --has cpus=2 --max-idle 2s", "--comment=ours")
    queue.until(lambda: "up to 2 pilots" in queue.ok("fairfeed workers"))
    time.sleep(1.5)
    assert slurm.ok("squeue -h -t all") == ""
    queue.ok("fairfeed submit --array 1-300 --shell -- '! env | grep -E \"^(SLURM_JOB|FAIRFEED_TOKEN)\"'")
    queue.until(lambda: queue.total("done") == 300 and queue.is_clean())
    assert slurm.ok("squeue -h -t all -o '%T %C %m %l %k'").split("\n") == ["COMPLETED 2 4G 4:00:00 ours"] * 2
    assert list((queue.folder / "state/fairfeed-pilots").iterdir()) == []


def test_a_restart_neither_leaks_nor_doubles_and_no_token_is_on_a_command_line(slurm, queue):
    queue.ok(f"fairfeed submit --array 1-20 {GATED}")
    flags = "--max 3 --has cpus=2 --has memory=1G --max-idle 2s"
    first = queue.pilot("slurm", flags)
    queue.until(lambda: len(queue.workers("busy")) == 2 and "(Resources)" in queue.ok("fairfeed workers"))
    assert "1 pilot pending (Resources)" in queue.ok("fairfeed why 20")
    assert not re.search("ff_[0-9a-f]{64}", slurm.ok("ps axww; scontrol show job") + queue.log("pilot"))
    names = slurm.ok("squeue -h -o %j | sort")

    second = queue.pilot("slurm", flags.replace("3", "5"))
    queue.until(lambda: "another `fairfeed pilot`" in queue.log("pilot"))
    second.terminate()
    first.kill()
    queue.ok("fairfeed token create --role worker --user pilot-slurm-0123abcd")  # as if killed before its sbatch
    queue.pilot("slurm", flags)
    queue.until(lambda: "0123abcd" not in queue.ok("fairfeed token list"))
    queue.server.kill()
    queue.server.wait()
    queue.start()
    queue.until(lambda: len(queue.workers("pending")) == 1)
    assert slurm.ok("squeue -h -t all -o %j | sort") == names
    (queue.folder / "go").touch()
    queue.until(lambda: queue.total("done") == 20 and queue.is_clean() and slurm.ok("squeue -h") == "")
    assert queue.read("runs").split() == ["1"] * 20


def test_a_pending_pilot_that_is_not_needed_is_withdrawn(slurm, queue):
    queue.ok("fairfeed submit -- true")
    queue.pilot("slurm", "--max 3 --max-idle 1s", "--begin=now+1hour")
    queue.until(lambda: "It waits for a pilot" in queue.ok("fairfeed why 1") and queue.workers("pending"))
    queue.ok("fairfeed cancel 1")
    queue.until(queue.is_clean)
    assert slurm.ok("squeue -h -t all -o %T") == "CANCELLED"


def test_jobs_come_back_with_no_retry_spent_from_a_pilot_that_is_cancelled_or_killed(slurm, queue):
    queue.ok(f"fairfeed submit --array 1-2 {GATED}")
    queue.pilot("slurm", "--max 1 --has cpus=2")
    for runs, flags in ((2, ""), (4, "--full --signal=KILL")):
        queue.until(lambda: len(queue.read("runs").split()) == runs)
        slurm.ok(f"scancel {flags} --name={queue.workers('busy')[0]}")
    queue.until(lambda: len(queue.read("runs").split()) == 6)
    (queue.folder / "go").touch()
    queue.until(lambda: queue.total("done") == 2)
    assert sorted(queue.read("runs").split()) == list("112233")
    assert [job["attempts"][0]["ending"] for job in queue.json("jobs")["jobs"]] == ["interrupted"] * 2


@pytest.mark.parametrize("code", [0, 1])
def test_failing_pilots_are_tried_ever_more_slowly_and_the_cause_is_shown(slurm, queue, code):
    program = queue.folder / "program"
    program.write_text(f"#!/bin/sh\necho no such module >&2; exit {code}\n")
    program.chmod(0o755)
    queue.ok("fairfeed submit --array 1-9 -- true")
    queue.pilot("slurm", f"--max 3 --max-idle 1s --program {program}")
    queue.until(lambda: "the next is tried in 4" in queue.log("pilot"))
    assert len(slurm.ok("squeue -h -t all -o %i").split()) == 4
    assert "no such module" in queue.ok("fairfeed why 1") and "no such module" in queue.ok("fairfeed workers")
    program.write_text('#!/bin/sh\nexec fairfeed "$@"\n')
    queue.until(lambda: queue.total("done") == 9 and "failing" not in queue.ok("fairfeed workers"))


def test_a_flag_that_sbatch_refuses_is_shown_and_leaks_no_token(slurm, queue):
    queue.ok("fairfeed submit -- true")
    queue.pilot("slurm", "--max 3", "--bogus")
    queue.until(lambda: "--bogus" in queue.ok("fairfeed workers") and queue.is_clean())
    for flags, cause in [("-- --time=5", "--max-time"), ("--name A", "small letters"), ("--max-time 1s", "5 seconds"),
                         ("--template x", "only there"), ("--has gpus=0.5", "whole")]:
        done = queue.sh(f"fairfeed pilot --on slurm --max 1 --connect {queue.url} {flags}")
        assert done.returncode == 2 and cause in done.stderr


@pytest.mark.slow
def test_shares_hold_across_pilots_that_come_expire_and_are_cancelled(slurm, queue):
    queue.ok("fairfeed share ann 2; fairfeed share bob 1; fairfeed share carl 1")
    lengths = {"ann": 0.5, "bob": 0.2, "carl": 1.5}
    for user, length in lengths.items():
        queue.ok(f"fairfeed submit --user {user} --array 1-2000 --timeout 3s -- sleep {length}")
    queue.pilot("slurm", "--max 3 -j 3 --has cpus=1 --max-time 15s")
    for _ in range(3):
        time.sleep(17)
        slurm.sh(f"scancel --name={queue.until(lambda: queue.workers('busy'))[0]}")
    time.sleep(10)
    service = {user["user"]: user["service"] for user in queue.json("status")["users"]}
    ends = collections.Counter(slurm.ok("squeue -h -t all -o %T").split())
    print(ends, {user: round(seconds / sum(service.values()), 3) for user, seconds in service.items()})
    assert ends["COMPLETED"] >= 5 and ends["CANCELLED"] >= 2 and queue.total("failed") == 0
    assert [service[user] / sum(service.values()) for user in lengths] == pytest.approx([0.5, 0.25, 0.25], rel=0.1)
    assert "time ran out" not in queue.ok("fairfeed jobs --json --limit 6000")


@pytest.mark.slow
def test_pilots_on_kubernetes_with_the_rights_of_the_example(tmp_path):
    with Kubernetes(tmp_path / "cluster") as cluster:
        cluster.ok(f"kubectl apply -f {EXAMPLES} && kubectl create serviceaccount default -n fairfeed-pilots")
        config = cluster.write_config("pilot.json", cluster.ok("kubectl create token fairfeed-pilot -n fairfeed"))
        for more in ("get secrets -n fairfeed-pilots", "list secrets -n fairfeed-pilots", "create pods -n fairfeed"):
            assert cluster.sh(f"kubectl --kubeconfig {config} auth can-i {more}").stdout == "no\n"
        template = cluster.get("configmap fairfeed-pilot -n fairfeed")["data"]["pod.yaml"]
        cluster.ok("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1 "
                   "-keyout key.pem -out cert.pem")

        tls = f"--tls-cert {cluster.folder}/cert.pem --tls-key {cluster.folder}/key.pem"
        with Queue(tmp_path / "ours", tls) as queue:
            queue.url = queue.url.replace("http", "https")
            queue.env |= {"KUBECONFIG": str(config), "HOME": str(queue.folder), "PATH": cluster.env["PATH"]}
            flags = f"--max 3 --has cpus=2 --max-idle 3s --template pod.yaml --cacert {cluster.folder}/cert.pem"

            def pods():
                return {pod["metadata"]["name"]: pod for pod in cluster.get("pods -n fairfeed-pilots")["items"]}

            (queue.folder / "pod.yaml").write_text(template)
            queue.ok(f"fairfeed submit --array 1-12 {GATED}")
            controller = queue.pilot("kubernetes", flags)
            queue.until(lambda: "failing: ErrImagePull" in queue.ok("fairfeed workers"))
            controller.terminate()
            controller.wait()

            cluster.room = 2
            (queue.folder / "pod.yaml").write_text(re.sub("image: .*", "image: fairfeed", template))
            controller = queue.pilot("kubernetes", flags)
            queue.until(lambda: len(queue.workers("busy")) == 2 and "Insufficient cpu" in queue.ok("fairfeed why 12"))
            before = pods()
            assert len(before) == 3 and not re.search("ff_[0-9a-f]{64}", str(before) + queue.ok("ps axww"))
            container = next(iter(before.values()))["spec"]["containers"][0]
            assert container["resources"]["requests"] == {"cpu": "2", "memory": "4Gi"}

            controller.kill()
            queue.pilot("kubernetes", flags)
            time.sleep(12)
            assert pods().keys() == before.keys()

            evicted, killed = queue.workers("busy")
            eviction = f'{{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {{"name": "{evicted}"}}}}'
            cluster.ok(f"kubectl create --raw /api/v1/namespaces/fairfeed-pilots/pods/{evicted}/eviction -f -",
                       input=eviction)
            queue.until(lambda: queue.read("runs").split().count("2") == 2)
            queue.ok(f"pkill -KILL -P {cluster.pods[killed].pid}")
            cluster.pods[killed].kill()
            queue.until(lambda: "exit code 137" in queue.log("pilot"))
            (queue.folder / "go").touch()
            queue.until(lambda: queue.total("done") == 12 and queue.is_clean())
            assert cluster.get("pods,secrets -n fairfeed-pilots")["items"] == []

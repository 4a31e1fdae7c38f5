"""Debian's Slurm, with one node. It needs root, and uses no cgroup."""

import os
import socket

from daemons import Daemons, eventually, free_port

CONFIGURATION = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
KillWait=5
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,requeue_delay=0
NodeName=box NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=16384
PartitionName=main Nodes=box Default=YES State=UP
"""

ACCOUNTING = """AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={port}
AccountingStoragePass={folder}/munge.socket
AccountingStoreFlags=job_comment
"""

DATABASE = """DbdHost={host}
DbdAddr=127.0.0.1
DbdPort={port}
CommunicationParameters=NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database}
"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class RealSlurm(Daemons):
    def __init__(self, folder, cpus=4, has_accounting=False):
        super().__init__(folder)
        self.values = {"host": socket.gethostname().split(".")[0], "folder": folder, "cpus": cpus}
        self.has_accounting = has_accounting
        self.env |= {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": self.env["PATH"] + ":/usr/sbin"}

    def start(self):
        assert os.geteuid() == 0, "a real Slurm has to run as root"
        at = self.folder
        (at / "munge.key").touch(0o600)
        (at / "munge.key").write_bytes(os.urandom(128))
        self.spawn("munged", "munged", "-fF", f"--key-file={at}/munge.key", f"--socket={at}/munge.socket",
                   f"--pid-file={at}/munge.pid", f"--seed-file={at}/munge.seed")
        eventually((at / "munge.socket").exists, lambda: self.log("munged"))
        text = CONFIGURATION.format(controller=free_port(), node=free_port(), **self.values)
        (at / "slurm.conf").write_text(text + (self.start_accounting() if self.has_accounting else ""))
        self.spawn("slurmctld", "slurmctld", "-D")
        self.spawn("slurmd", "slurmd", "-D", "-N", "box")
        eventually(lambda: self.sh("sinfo -h -o %t").stdout == "idle\n",
                   lambda: self.log("slurmctld") + self.log("slurmd"), 40)

    def start_accounting(self):
        at, port, database = self.folder, free_port(), free_port()
        (at / "data").mkdir()
        self.spawn("mariadb", "mariadbd", "--no-defaults", f"--datadir={at}/data", f"--socket={at}/mariadb.socket",
                   "--skip-grant-tables", "--user=root", "--bind-address=127.0.0.1", f"--port={database}")
        eventually(lambda: listens(database), lambda: self.log("mariadb"))
        (at / "slurmdbd.conf").touch(0o600)
        (at / "slurmdbd.conf").write_text(DATABASE.format(port=port, database=database, **self.values))
        self.spawn("slurmdbd", "slurmdbd", "-D")
        eventually(lambda: listens(port), lambda: self.log("slurmdbd"), 40)
        return ACCOUNTING.format(port=port, **self.values)

    def __exit__(self, *error):
        if self.sh("timeout 5 scancel --user=root").returncode == 0:
            eventually(lambda: not self.sh("squeue -h").stdout)
        super().__exit__()

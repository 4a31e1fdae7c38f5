"""One set of scripts and queries, on Debian's Slurm and on ours."""

import re
from pathlib import Path

import pytest
from ours import Ours
from real_slurm import RealSlurm

# The guide lists these differences. Ours does not set the first variables, and the others differ by cluster.
NOT_SET = ("DISTRIBUTION JOB_ACCOUNT JOB_QOS JOB_CPUS_PER_NODE_PACK_GROUP_0 LAUNCH_NODE_IPADDR NODE_ALIASES "
           "PRIO_PROCESS SRUN_COMM_HOST SRUN_COMM_PORT STEP_LAUNCHER_PORT TASK_PID TOPOLOGY_ADDR "
           "TOPOLOGY_ADDR_PATTERN UMASK WORKING_CLUSTER CONF").split()
OF_THE_CLUSTER = r"SLURM_CLUSTER_NAME|SLURMD_NODENAME|SLURM_(JOB_|STEP_)?NODELIST"


def transcript(cluster, folder):
    folder.mkdir()
    text = cluster.ok(f"bash {Path(__file__).parent}/comparison.sh", folder).replace(str(folder), "FOLDER")
    text = re.sub(rf"^SLURM_({'|'.join(NOT_SET)})=.*\n", "", text, flags=re.M)
    return re.sub(rf"^({OF_THE_CLUSTER})=.+", r"\1", text, flags=re.M).replace("CANCELLED by 0", "CANCELLED")


@pytest.mark.slow
def test_the_same_output_exit_codes_and_variables(tmp_path):
    with Ours(tmp_path / "ours") as ours:
        got = transcript(ours, tmp_path / "a")
    with RealSlurm(tmp_path / "real", has_accounting=True) as real:
        wanted = transcript(real, tmp_path / "b")
    (tmp_path / "got").write_text(got)
    (tmp_path / "wanted").write_text(wanted)
    assert wanted.count("\n$ ") > 55
    assert got == wanted

"""Real clients of Slurm, unmodified, on our commands. Each has a failure and a cancel too."""

import shutil
import signal
import textwrap

import pytest
from daemons import eventually
from ours import BUILD


def run_python(ours, environment, script):
    python = BUILD / environment / "bin/python"
    if not python.exists():
        pytest.skip("./dev takes the client from conda-forge, with micromamba")
    (ours.folder / "client.py").write_text(textwrap.dedent(script))
    return ours.ok(f"{python} client.py")


def test_submitit_maps_fails_and_cancels(ours):
    assert run_python(ours, "conda", """
        import os, time, submitit
        executor = submitit.AutoExecutor(folder="logs")
        executor.update_parameters(timeout_min=5, gpus_per_node=1, mem_gb=1, cpus_per_task=2, slurm_account="lab",
                                   slurm_partition="dev", slurm_array_parallelism=2)
        jobs = executor.map_array(lambda x: (x * x, len(os.environ["CUDA_VISIBLE_DEVICES"])), range(4))
        print(executor.cluster, jobs[3].job_id, [job.result() for job in jobs])

        executor.update_parameters(tasks_per_node=2, cpus_per_task=1)
        print(executor.submit(lambda: submitit.JobEnvironment().global_rank).results())

        executor.update_parameters(tasks_per_node=1)
        failing, sleeping = executor.submit(lambda: 1 / 0), executor.submit(time.sleep, 600)
        print("ZeroDivisionError" in str(failing.exception()))
        sleeping.cancel()
        while [job.get_info()["State"] for job in (failing, sleeping)] != ["FAILED", "CANCELLED"]:
            time.sleep(0.1)
        print(sleeping.done(force_check=True))
    """) == "slurm 1_3 [(0, 1), (1, 1), (4, 1), (9, 1)]\n[0, 1]\nTrue\nTrue"


def test_submitit_checkpoints_and_requeues_at_its_time_limit(ours):
    assert run_python(ours, "conda", """
        import os, time, submitit

        class Training(submitit.helpers.Checkpointable):
            steps = 0

            def __call__(self):
                resumed_at = self.steps
                while not resumed_at:
                    self.steps += 1
                    time.sleep(0.05)
                return os.environ["SLURM_RESTART_COUNT"]

        executor = submitit.AutoExecutor(folder="logs")
        executor.update_parameters(timeout_min=1, slurm_signal_delay_s=52)
        job = executor.submit(Training())
        print(job.result(), "this job is timed-out" in job.stderr())
    """) == "1 True"


@pytest.mark.slow
def test_dask_scales_up_fails_and_scales_down(ours):
    assert run_python(ours, "conda-clusters", """
        import os, subprocess, time
        from dask.distributed import Client
        from dask_jobqueue import SLURMCluster

        options = dict(cores=1, memory="1GB", walltime="00:10:00", queue="short", account="lab", log_directory="logs",
                       scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
                       worker_extra_args=["--host 127.0.0.1", "--dashboard-address 127.0.0.1:0", "--no-dashboard"])
        with SLURMCluster(**options) as cluster, Client(cluster) as client:
            cluster.scale(jobs=2)
            client.wait_for_workers(2)
            print(sum(client.gather(client.map(lambda x: x * x, range(100)))))
            print(sorted(client.run(lambda: os.environ["SLURM_JOB_ID"]).values()))
            print(type(client.submit(lambda: 1 / 0).exception()).__name__)
        with SLURMCluster(job_script_prologue=["exit 3"], **options) as cluster:
            cluster.scale(jobs=1)
            while "FAILED" not in subprocess.getoutput("sacct -j 3"):
                time.sleep(0.1)
        with SLURMCluster(job_script_prologue=["sleep 600"], **options) as cluster:
            cluster.scale(jobs=1)
            while "RUNNING" not in subprocess.getoutput("sacct -j 4"):
                time.sleep(0.1)
    """) == "328350\n['1', '2']\nZeroDivisionError"
    ours.await_states("3,4", "FAILED", "CANCELLED")
    eventually(lambda: ours.ok("squeue -h") == "")


SNAKEFILE = """
rule both:
    input: "a.txt", "b.txt"
    output: "both"
    shell: "cat {input} >{output}"
rule one:
    output: "{name}.txt"
    threads: 2
    resources: runtime=5, mem_mb=500
    shell: "echo {wildcards.name} $SLURM_CPUS_PER_TASK >{output}"
rule fails:
    output: "never"
    shell: "exit 3"
rule sleeps:
    output: "late"
    shell: "echo up >up; sleep 600"
"""


@pytest.mark.slow
def test_snakemake_builds_fails_and_cancels(ours):
    assert shutil.which("snakemake")
    (ours.folder / "Snakefile").write_text(SNAKEFILE)
    ours.env |= {"USER": ours.ok("id -un"), "XDG_CACHE_HOME": str(ours.folder / "cache")}
    snakemake = "snakemake --slurm --jobs 2 --max-status-checks-per-second 5"
    ours.ok(f"{snakemake} both")
    assert ours.read("both") == "a 2\nb 2\n"
    failed = ours.sh(f"{snakemake} never")
    assert failed.returncode == 1 and "SLURM status is: 'FAILED'" in failed.stderr
    client = ours.spawn("snakemake", *snakemake.split(), "late")
    ours.await_text("up", "up")
    client.send_signal(signal.SIGINT)
    client.wait(60)
    ours.await_states(5, "CANCELLED")

"""Slurm's commands on our queue. test_comparison.py holds what they print to a real Slurm's."""

import itertools
import json
import os
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest
from daemons import eventually
from ours import Ours

GATE = "until [ -e go ]; do sleep 0.02; done"


def write(ours, name, text):
    (ours.folder / name).write_text(text)


def job(ours, number):
    return ours.json(f"jobs --after {number - 1} --limit 1")["jobs"][0]


def test_a_script_is_copied_and_obeyed(ours):
    write(ours, "train.sh", """#!/bin/bash -e
# A comment.

#SBATCH -J "my run" -c2 --mem 4gb  # and a remark
#SBATCH --gres=gpu:2 -t 1-2:03 -A physics --part=short -o logs/%x-%4j.out -e logs/%j.err
echo "$1|$2|$name|$account|$CUDA_VISIBLE_DEVICES|$SLURM_JOB_ACCOUNT|$SLURM_MEM_PER_NODE|$(umask)|$(cat)"
echo oops >&2
false
#SBATCH --gres=gpu:1
echo too far
""")
    done = ours.sh("fairfeed pause >/dev/null; umask 027; SBATCH_ACCOUNT=maths SBATCH_TIMELIMIT=5 name=mine "
                   "sbatch --parsable -t 1-2:03 train.sh -x 'a b'; echo >train.sh; fairfeed resume >/dev/null")
    assert done.stdout == "1\n"
    assert "train.sh:9: this #SBATCH comes after the first command" in done.stderr
    ours.await_states(1, "FAILED")
    assert ours.read("logs/my run-0001.out") == "-x|a b|mine||0,1|maths|4096|0027|\n"
    assert ours.read("logs/1.err") == "oops\n"
    stored = job(ours, 1)
    assert stored["need"] == {"cpus": 2, "gpus": 2, "memory": 4 * 2**30}
    assert stored["timeout"] == 26 * 3600 + 180
    assert (stored["labels"]["account"], stored["labels"]["partition"]) == ("maths", "short")


@pytest.mark.parametrize("flags, need, timeout", [
    ("", {"cpus": 1}, 0),
    ("-n 2 -c 2 --mem-per-cpu=512 -t 90", {"cpus": 4, "memory": 2**31}, 5400),
    ("--ntasks-per-node=2 --gpus-per-task=1 --mem-per-gpu=1G -t 0:61", {"cpus": 2, "gpus": 2, "memory": 2**31}, 120),
    ("-G 1 --cpus-per-gpu=3 --mem=1 --mem=2048K -N 1-4 --time=2-0", {"cpus": 3, "gpus": 1, "memory": 2**21}, 172800),
    ("--gres=gpu:2 --gpus-per-node=a100:1 --time 1:00:00", {"cpus": 1, "gpus": 1}, 3600),
    ("--gres gpu -n 8 -O -tUNLIMITED", {"cpus": 1, "gpus": 1}, 0),
    ("--gres=gpu:0 --mem=0", {"cpus": 1, "memory": 2**34}, 0),
    ("--gres=disk:2G", {"cpus": 1, "disk": 2**31}, 0),
    ("--exclusive -G 1", {"cpus": 4, "gpus": 2, "memory": 2**34}, 0),
])
def test_sizes_and_times(ours, flags, need, timeout):
    ours.ok(f"sbatch {flags} --wrap true")
    assert (job(ours, 1)["need"], job(ours, 1)["timeout"]) == (need, timeout)


def test_what_cannot_be_done_is_refused_by_name_and_stores_nothing(ours):
    write(ours, "two.sh", "#!/bin/sh\n\n#SBATCH -N 2\n")
    write(ours, "typo.sh", "#!/bin/sh\n#SBATCH -J a\n#SBATCH --memory=4G\n")
    write(ours, "pbs.sh", "#!/bin/sh\n#PBS -l nodes=4\n")
    write(ours, "long.sh", "#!/bin/sh\n" + "#" * 120_000)
    for command, cause in [
        ("sbatch two.sh", "--nodes=2 is not supported, as a job runs on one machine"),
        ("sbatch typo.sh", 'typo.sh:3: unrecognized option "--memory=4G"'),
        ("sbatch pbs.sh", "pbs.sh:2: #PBS"), ("sbatch long.sh", "over 120000 bytes"), ("sbatch .", "Is a directory"),
        ("sbatch /bin/true", "NUL bytes"), (r"printf '#!/bin/sh\r\n' | sbatch", "line ends"),
        (r"printf '\xef\xbb\xbf#!/bin/sh\n' | sbatch", "byte-order mark"),
        (r"printf '#!/bin/sh\n#SBATCH hetjob\n' | sbatch", "hetjob"),
        ("sbatch --wrap ff_" + "0" * 64, "token"), ("SBATCH_CONSTRAINT=fast sbatch --wrap true", "CONSTRAINT"),
        *((f"sbatch --wrap true {flag}", cause) for flag, cause in [
            ("-C fast", "--constraint"), ("-w box", "--nodelist"), ("-x box", "--exclude"), ("-H", "--hold"),
            ("-L matlab", "--licenses"), ("-n 4 --ntasks-per-node 2", "one machine"), ("-t 1:2:3:4", "--time"),
            ("-t 5:", "--time"), ("--mem 1.5G", "--mem"), ("-a 5-1", "--array"), ("--signal=KILL", "--signal"),
            ("-d after:1", '"after" is not supported'), ("-d afterok:1?afterok:2", "?"), ("-d afterok:9", "no job 9"),
            ("-b someday", "--begin"), ("-c 0", "--cpus-per-task"), ("-t", "needs a value")]),
        ("sbatch --exclusive -G 3 --wrap true", "none that would do"),
        ("srun --mpi=pmix true", "mpirun"), ("scontrol hold 1", "`scontrol hold` is not supported"),
        ("squeue -o %9z", "%z is not supported"), ("sacct -o Energy", '"Energy"'), ("scancel -u ''", "empty"),
    ]:
        done = ours.sh(command)
        assert done.returncode != 0 and cause in done.stderr and done.stdout == "", command + done.stderr
    assert ours.json("jobs")["jobs"] == []


def test_what_is_obeyed_only_in_part_is_warned_of(ours):
    for flags, warning in [("--mail-type=END", "no mail"), ("--gres=gpu:a100:1", '"a100"'), ("--tmp=1T", "--tmp"),
                           ("-c 64", "largest machine"), ("-p a,b", "first partition")]:
        assert warning in ours.sh(f"sbatch {flags} --wrap true").stderr
    write(ours, "old.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1\n")
    for command in ("-- sh old.sh", "--shell -- './old.sh 1'"):
        assert "old.sh has #SBATCH lines" in ours.sh(f"fairfeed submit {command}").stderr
    assert ours.sh("fairfeed submit -- sbatch old.sh; sbatch --wckey=x --hint=nomultithread old.sh").stderr == ""


def test_the_guide_lists_every_flag_that_is_ignored_or_refused(ours):
    guide = (Path(__file__).parents[2] / "docs/slurm.md").read_text()
    for command in ("sbatch", "srun"):
        flags = re.findall(r"--[\w-]+", ours.ok(f"{command} --help | sed '1,/are ignored/d; /^These/d'"))
        assert len(flags) > 30 and [flag for flag in flags if f"`{flag}`" not in guide] == []


def test_the_links_replace_no_other_program(ours):
    ours.ok("fairfeed slurm-commands bin && mkdir real && echo x >real/squeue")
    done = ours.sh("fairfeed slurm-commands real")
    assert done.returncode == 2 and "real/squeue is some other program" in done.stderr
    assert os.listdir(ours.folder / "real") == ["squeue"]


def test_any_bytes_in_a_script_or_a_name_stay_text(ours):
    (ours.folder / "old.sh").write_bytes(b"#!/bin/sh\nprintf '%s' \xe9\"$1\"\n")
    ours.ok(r"""sbatch -W -J $'a;touch x;\e[2J\'' old.sh $'\xff$(touch x)'""")
    assert (ours.folder / "slurm-1.out").read_bytes() == b"\xe9\xff$(touch x)"
    assert not (ours.folder / "x").exists()
    assert "\x1b" not in ours.ok("sacct -P; squeue -t all -o %j; scontrol show job 1; fairfeed jobs")


def test_export(ours):
    for value, wanted in [("ALL", "1,2,"), ("NONE", ",,"), ("A,C=3", "1,,3"), ("ALL,A=4", "4,2,")]:
        ours.ok(f"A=1 B=2 sbatch -W -o out --export={value} --wrap 'srun echo $A,$B,$C'")
        assert ours.read("out") == wanted + "\n"


def test_functions_and_our_commands_reach_the_job_even_through_a_login_shell(ours):
    write(ours, "login.sh", "#!/bin/bash -l\nmodule x; srun bash -c 'module y'; echo $SLURM_MINE $slurm_mine\n"
          "squeue -V; echo $FAIRFEED_SLURM_FOLDER >outer; sbatch -W -Q -o inner --wrap 'echo $PATH'")
    ours.ok('module() { echo "loaded $1"; }; export -f module; '
            'sbatch -W --export=ALL,SLURM_MINE=1,slurm_mine=2 login.sh')
    assert ours.read("slurm-1.out").endswith("loaded x\nloaded y\n1 2\nslurm 22.05.0 (fairfeed)\n")
    assert ours.read("outer").strip() not in ours.read("inner")
    ours.ok("sbatch -W -o out --export=NONE --wrap 'echo $USER; scancel -V'")
    assert ours.read("out") == ours.ok("id -un") + "\nslurm 22.05.0 (fairfeed)\n"


def test_an_array_has_one_id_however_long_it_is(ours):
    ours.ok("fairfeed submit -- true; fairfeed pause; sbatch -a 0-8998:2%3 --wrap "
            f"'echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT; {GATE}'")
    ours.ok("scancel '2_[4-8990]'")
    assert ours.ok("squeue -h -o %i") == "2_[0,2,8992,8994,8996,8998%3]"
    ours.ok("fairfeed resume")
    ours.await_text("slurm-2_8992.out", "2 8992 4500")
    eventually(lambda: ours.ok("squeue -h -o '%i %t %r' -j 2").split("\n") == [
        "2_[8994,8996,8998%3] PD JobArrayTaskLimit", "2_0 R None", "2_2 R None", "2_8992 R None"])
    ours.ok("scancel 2")
    eventually(lambda: ours.ok("squeue -h") == "")


def test_dependencies(ours):
    ours.ok(f"""
        sbatch -J one -a 0-1 --wrap '{GATE}; exit $SLURM_ARRAY_TASK_ID'
        for list in afterok:1 afterok:1_0 afterany:1 afternotok:1 afternotok:1_0; do sbatch -d $list --wrap true; done
        sbatch -d aftercorr:1 -a 0-1 --wrap true
        sbatch -d singleton -J one --wrap true
        sbatch -d singleton -J two --wrap true""")
    ours.await_states(11, "COMPLETED")
    assert ours.ok("squeue -h -t PD -o %r").split() == ["Dependency"] * 7
    write(ours, "go", "")
    ours.await_states("3,4,5,6,7,8,10", *"CANCELLED COMPLETED COMPLETED COMPLETED CANCELLED".split(),
                      "COMPLETED", "CANCELLED", "COMPLETED")
    assert not (ours.folder / "slurm-7.out").exists()


LISTENER = """#!/bin/bash
echo 'trap "echo step >>got" USR1 TERM; echo >up; while :; do sleep 9 & wait; done' >step.sh
trap 'echo script >>got' USR1 TERM
srun bash step.sh &
while :; do wait; done
"""


def test_a_signal_goes_to_the_steps_or_the_script_or_both(ours):
    write(ours, "listen.sh", LISTENER)
    ours.ok("sbatch listen.sh")
    ours.await_text("up", "\n")
    for (command, wanted), name in itertools.product([
            ("scancel", ["step"]), ("scancel --batch", ["script"]), ("scancel --full", ["script", "step"]),
            ("fairfeed signal", ["script"])], ["SIGUSR1", "TERM"]):
        ours.ok(f": >got; {command} 1 --signal {name}")
        eventually(lambda: len(ours.read("got").split()) >= len(wanted))
        assert sorted(ours.ok("sleep 0.3; cat got").split()) == wanted
    assert "CANCELLED" not in ours.read("slurm-1.out")


def test_a_job_with_no_token_requeues_itself_when_warned_of_its_limit(tmp_path):
    with Ours(tmp_path, "-j 0") as ours:
        ours.ok("fairfeed token create --role worker >token")
        ours.spawn("work", "fairfeed", "work", "--server", ours.url, "--token-file", "token")
        write(ours, "resume.sh", """#!/bin/bash
#SBATCH -t 1 --signal=B:USR1@59 --open-mode=append -a 3-4
export FAIRFEED_QUEUE=/nowhere
echo "start ${SLURM_RESTART_COUNT:-0}"
trap 'scontrol requeue $SLURM_JOB_ID; echo asked $?' USR1
[ -n "$SLURM_RESTART_COUNT" ] || while :; do sleep 9 & wait; done
""")
        ours.ok("sbatch -W resume.sh")
        for index in (3, 4):
            assert re.fullmatch(r"start 0\nasked 0\n.* DUE TO JOB REQUEUE .*\n(Terminated\n)?start 1\n",
                                ours.read(f"slurm-1_{index}.out"))


def test_requeue_from_outside_and_no_requeue(ours):
    ours.ok(f"sbatch --wrap 'echo run $SLURM_RESTART_COUNT; {GATE}'; sbatch --no-requeue --wrap 'echo once; {GATE}'")
    ours.await_text("slurm-1.out", "run")
    ours.await_text("slurm-2.out", "once")
    assert "cannot be requeued" in ours.sh("scontrol requeue 2").stderr
    ours.ok("scontrol requeue 1; fairfeed requeue 2")
    ours.await_text("slurm-1.out", "run 1")
    ours.await_states(2, "NODE_FAIL")
    assert ours.read("slurm-2.out").count("once") == 1 and "--no-requeue" in ours.read("slurm-2.out")


def test_a_time_limit_and_a_cancel_show_as_in_slurm(ours):
    ours.ok("fairfeed policy show | sed '/^order/a max_runtime = \"2s\"' >p.toml; fairfeed policy apply p.toml")
    ours.ok(f"sbatch --wrap 'sleep 60'; sbatch --wrap 'trap \"\" TERM; echo up; {GATE}'")
    ours.await_text("slurm-2.out", "up")
    assert ours.ok("scancel 2; squeue -h -j 2 -o %t; sacct -nXP -j 2 -o state") == "CG\nCANCELLED"
    ours.await_states(1, "TIMEOUT")
    assert "DUE TO TIME LIMIT" in ours.read("slurm-1.out")


def test_steps_share_the_jobs_cpus_and_gpus(ours):
    write(ours, "steps.sh", """#!/bin/bash
#SBATCH -n 4 --gpus=2
for i in 1 2 3 4 5 6; do
  srun -n1 --gres=gpu:1 sh -c 'mkdir gpu$CUDA_VISIBLE_DEVICES && sleep 0.1 && rmdir gpu$CUDA_VISIBLE_DEVICES' &
done
wait
srun -n2 -l --gpus-per-task=1 printenv CUDA_VISIBLE_DEVICES | sort
srun -o task-%s-%t printenv SLURM_PROCID; cat task-7-*
srun -n 5 true
""")
    assert ours.sh("sbatch -W steps.sh").returncode == 1
    assert re.fullmatch(r"0: 0\n1: 1\n0\n1\n2\n3\nsrun: error: Unable to create .*\n", ours.read("slurm-1.out"))


def test_a_waiting_step_takes_no_more_than_it_asked_for_and_a_step_refuses_a_jobs_flags(ours):
    write(ours, "steps.sh", f"""#!/bin/sh
srun -n3 sh -c 'touch first; sleep 1' &
until [ -e first ]; do sleep 0.02; done
srun -n2 sh -c 'touch second; {GATE}' &
until [ -e second ]; do sleep 0.02; done
srun -n2 touch go
srun --test-only echo ran
""")
    ours.ok("sbatch -n 4 steps.sh")
    ours.await_text("slurm-1.out", "--test-only is not supported for a step")


@pytest.mark.slow
def test_a_step_has_its_own_time_limit(ours):
    ours.ok("sbatch -W --wrap 'srun -t 1 sleep 200; echo $?'")
    assert re.search("TIME LIMIT.*\n143\n$", ours.read("slurm-1.out"), re.S)


def test_singleton_comes_after_an_array_of_any_size(ours):
    ours.ok("fairfeed pause; sbatch -a 5-1505 --wrap true; sbatch -d singleton --wrap true; scancel 1_7")
    assert ours.ok("squeue -h -o '%i %r'") == "1_[5-6,8-1505] JobHeldAdmin\n1502 Dependency"


def test_srun_passes_any_bytes_both_ways_and_keeps_the_streams_apart(ours):
    data = random.Random(1).randbytes(150_000) + b"\x1b_fairfeed"
    done = subprocess.run(["srun", "sh", "-c", "echo before >&2; sleep 1; cat; exit 5"], input=data, env=ours.env,
                          cwd=ours.folder, capture_output=True, timeout=200)
    assert (done.returncode, done.stdout == data) == (5, True)
    assert b"before\n" in done.stderr and done.stderr.endswith(b"task 0: Exited with exit code 5\n")


def test_srun_gives_a_terminal_and_ctrl_c_cancels(ours):
    assert re.search(r"/dev/pts/\d+\s+got 0 1", ours.ok(
        "srun --gres=gpu:1 --pty bash --norc", input="tty; echo got $CUDA_VISIBLE_DEVICES $SLURM_JOB_ID; exit\n"))
    write(ours, "loop.sh", "trap 'echo interrupted' INT; echo up; while :; do sleep 9; done")
    client = ours.spawn("srun", "sh", "-c", "mkfifo open; exec srun sh loop.sh <>open")
    ours.await_text("srun.log", "up")
    client.send_signal(signal.SIGINT)
    ours.await_text("srun.log", "interrupted")
    client.send_signal(signal.SIGINT)
    assert client.wait() == 130
    eventually(lambda: ours.ok("squeue -h") == "", "it waited out its grace", 25)
    ours.await_states(2, "CANCELLED")


def test_srun_fails_rather_than_lose_output(tmp_path):
    with Ours(tmp_path, "-j 1 --log-limit 100K") as ours:
        done = ours.sh("set -o pipefail; srun head -c 9M /dev/zero | (sleep 2; wc -c)")
        assert done.returncode == 1 and "some was lost" in done.stderr


def test_users_see_that_others_have_jobs_and_cannot_cancel_them(ours):
    ours.ok("fairfeed pause; for user in ann bob; do fairfeed token create --role user --user $user >$user; done")
    as_ = f"FAIRFEED_SERVER={ours.url} FAIRFEED_TOKEN_FILE={{}} ".format
    ours.server.terminate()
    ours.server.wait()
    ours.flags.append("--run-others")
    ours.start()
    ours.ok(as_("ann") + "sbatch -J secret -A lab --wrap true;" + as_("bob") + "sbatch -J own --wrap true")
    assert ours.ok(as_("bob") + "squeue -h -o '%i %u %j'") == "1 ann -\n2 bob own"
    assert ours.ok(as_("bob") + "squeue -h --me -o %i") == "2"
    assert ours.ok(as_("ann") + "sacctmgr -nP -s list user ann format=account%20") == "lab"
    for command in ("scancel 1", "scancel -u ann"):
        assert "permission denied" in ours.sh(as_("bob") + command).stderr
    ours.ok(as_("bob") + "scancel -t PENDING")
    assert ours.ok("sacct -nXP -o state") == "PENDING\nCANCELLED"


def test_the_policy_shares_by_account(tmp_path):
    (tmp_path / "p.toml").write_text(
        'root = "a"\n[node.a]\norder = "fair_share"\nby = "account"\nburst = 0\nshares = { big = 2 }\n')
    with Ours(tmp_path, "-j 1 --policy p.toml --open-label account") as ours:
        ours.ok("fairfeed pause; for a in big small; do sbatch -A $a -a 1-12 --wrap 'echo $SLURM_JOB_ACCOUNT >>order'; "
                "done; fairfeed resume; fairfeed wait --user $(id -un)")
        assert ours.read("order").split()[:12].count("big") == 8
        assert json.loads(ours.ok("fairfeed status --json"))["total"]["done"] == 24

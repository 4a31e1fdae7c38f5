import subprocess

import pytest
from conftest import Shell

SIX_JOBS = r"printf 'user,command\n' >jobs.csv; for u in a a a b b b; do echo $u,echo $u; done >>jobs.csv; "


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    make = Shell(tmp_path_factory.mktemp("packages"))
    make(f"cpack --config '{make.build}/CPackConfig.cmake' -B .")
    return make.folder


def test_the_deb_installs_and_runs_jobs(sh, packages):
    [deb] = packages.glob("fairfeed_*.deb")
    assert {"libc6", "libpq5"} <= set(sh(f"dpkg-deb --field {deb} Depends").replace(",", " ").split())

    # dpkg checks what it depends on against this machine's packages.
    sh("mkdir -p root/var/lib/dpkg/{info,updates} && cp /var/lib/dpkg/{status,info/format} root/var/lib/dpkg/")
    sh("mv root/var/lib/dpkg/{,info/}format")
    sh(f"PATH=$PATH:/usr/sbin:/sbin dpkg --root=$PWD/root --log=dpkg.log --force-not-root --install {deb}")
    assert sh.elsewhere(SIX_JOBS + "root/usr/bin/fairfeed run -j1 jobs.csv").split() == list("ababab")
    assert "--need" in sh.elsewhere("MANWIDTH=100 LC_ALL=C man -M root/usr/share/man fairfeed submit")
    for file in ("lib/systemd/system/fairfeed.service", "share/bash-completion/completions/fairfeed"):
        assert (sh.folder / "root/usr" / file).is_file()


def test_the_tarball_serves_a_queue_and_its_dashboard(sh, packages):
    [tarball] = packages.glob("fairfeed-*.tar.gz")
    sh(f"mkdir 'some where' && tar -xf {tarball} -C 'some where' --strip-components=1")
    printed = sh.elsewhere(
        SIX_JOBS + """export PATH="$PWD/some where/bin:$PATH" FAIRFEED_QUEUE=queue
        fairfeed run -j1 jobs.csv | xargs
        fairfeed submit -- echo served >/dev/null; fairfeed serve -j1 >/dev/null & trap 'kill $!; wait' EXIT
        fairfeed wait 1 >/dev/null; fairfeed logs 1; curl -sf "$(fairfeed dashboard)" """
    )
    assert printed.startswith("a b a b a b\nserved\n<!doctype html>")


def test_the_program_needs_only_the_c_library_to_start(sh):
    headers = [line.split() for line in sh(f"objdump -p '{sh.build}/fairfeed'").splitlines()]
    needed = {words[1] for words in headers if words[:1] == ["NEEDED"] and not words[1].startswith("ld-")}
    assert needed == {"libc.so.6", "libm.so.6"}


@pytest.mark.parametrize("unit", ["fairfeed.service", "fairfeed-work.service"])
def test_systemd_accepts_the_unit(sh, unit):
    sh(f"sed 's|^ExecStart=|&{sh.build}/|' '{sh.source}/packaging/{unit}' >{unit}")
    verify = ["systemd-analyze", "verify", "--man=no", sh.folder / unit]
    checked = subprocess.run(verify, text=True, capture_output=True)
    said = [line for line in checked.stderr.splitlines() if "DelegateSubgroup" not in line]  # new in version 254
    assert checked.returncode == 0 and "fairfeed" not in "".join(said), checked.stderr

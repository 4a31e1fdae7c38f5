"""The installer of ./dev, with the real apt and dpkg on a few packages of its own, in a mount namespace."""

import subprocess

import pytest

pytestmark = pytest.mark.skipif(
    subprocess.run("unshare -rm mount -t tmpfs none /usr/sbin && command -v apt-get", shell=True).returncode != 0,
    reason="this needs apt, and a mount namespace",
)


@pytest.fixture
def install(sh, tmp_path):
    def package(name, fields="", script=""):
        control = tmp_path / "made" / name / "DEBIAN"
        control.mkdir(parents=True)
        fields = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n{fields}"
        (control / "control").write_text(fields)
        (control / "postinst").write_text("#!/bin/sh\n" + script)
        (control / "postinst").chmod(0o755)
        sh(f"mkdir -p archive && dpkg-deb --build made/{name} archive/{name}.deb")

    package("their-database")
    package("our-database", "Conflicts: their-database\n")
    package("pgbouncer", script=f"""
        mkdir -p /etc/systemd/system/multi-user.target.wants
        touch /etc/systemd/system/multi-user.target.wants/pgbouncer.service
        /usr/sbin/policy-rc.d pgbouncer start; test $? = 101 || touch {tmp_path}/started
    """)
    (tmp_path / "list").write_text("build our-database pgbouncer\nother absent\nbuild@debian-99 absent\n")
    (tmp_path / "apt.conf").write_text(f"""
        Dir "{tmp_path}/apt"; Dir::State::status "{tmp_path}/dpkg/status"; APT::Sandbox::User "root";
        DPkg::Options {{ "--force-bad-path"; "--log=/dev/null"; }};
    """)
    sh("""
        mkdir -p dpkg units apt/{etc/apt/{apt.conf,preferences}.d,var/{lib/apt/lists,cache/apt/archives}/partial}
        mkdir -p apt/var/log/apt && touch dpkg/status && (cd archive && dpkg-scanpackages . > Packages)
        echo "deb [trusted=yes] file:$PWD/archive ./" > apt/etc/apt/sources.list
    """)

    def run(release):
        (tmp_path / "release").write_text(release)
        script = f"""
            mount -t tmpfs none /usr/sbin && mount --bind release /etc/os-release && mount --bind units /etc/systemd
            for level in /etc/rc[2-5].d; do mount -t tmpfs none $level; done
            export APT_CONFIG=$PWD/apt.conf DPKG_ADMINDIR=$PWD/dpkg
            dpkg --force-bad-path --log=/dev/null -i archive/their-database.deb >/dev/null 2>&1
            {sh.source}/packaging/install-packages list build; code=$?
            dpkg-query -W -f '${{Package}} ${{db:Status-Status}}\\n'; ls /usr/sbin; find units -name '*.service'
            exit $code
        """
        return subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, text=True, capture_output=True)

    return run


def test_it_removes_no_package_and_starts_no_service(install, tmp_path):
    done = install("ID=debian\nVERSION_ID=12\n")
    assert done.returncode == 0, done.stderr
    assert done.stdout == "pgbouncer installed\ntheir-database installed\n"
    assert "without our-database, as installing it would remove your their-database" in done.stderr
    assert "tested on" not in done.stderr
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize("version, code, said", [("22.04", 1, "too old"), ("24.04", 0, "Trying")])
def test_it_names_the_releases_that_work(install, version, code, said):
    done = install(f'ID=ubuntu\nVERSION_ID="{version}"\nPRETTY_NAME="Ubuntu {version}"\n')
    assert done.returncode == code
    assert "Debian 12 and 13" in done.stderr and f"Ubuntu {version}" in done.stderr and said in done.stderr

"""A fairfeed server, with Slurm's commands first on the PATH."""

import json
import os
from pathlib import Path

from daemons import Daemons, eventually, free_port

BUILD = Path(os.environ["FAIRFEED_BUILD"])
MACHINE = "--name box -j 8 --has cpus=4 --has memory=16G"


class Ours(Daemons):
    def __init__(self, folder, flags=MACHINE):
        super().__init__(folder)
        self.flags = flags.split()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {name: value for name, value in self.env.items() if not name.startswith("FAIRFEED_")}
        self.env |= {"FAIRFEED_QUEUE": str(folder / "queue"), "XDG_STATE_HOME": str(folder / "state"),
                     "PATH": f"{folder}/bin:{BUILD}:{self.env['PATH']}"}

    def start(self):
        self.ok("fairfeed slurm-commands bin; : >serve.log")
        self.server = self.spawn("serve", "fairfeed", "serve", f"--listen=127.0.0.1:{self.port}", *self.flags)
        eventually(lambda: "serving" in self.log("serve"), lambda: self.log("serve"))

    def __exit__(self, *error):
        self.sh("for user in $(fairfeed status --json | jq -r .users[].user); do "
                "fairfeed signal --user $user --all -s KILL; fairfeed cancel --user $user; done")
        super().__exit__()

    def json(self, command):
        return json.loads(self.ok(f"fairfeed {command} --json"))

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def await_text(self, name, text):
        eventually(lambda: text in self.read(name), lambda: self.read(name) + self.ok("fairfeed jobs"))

    def await_states(self, job, *states):
        def now():
            return self.ok(f"sacct -nXP -o State -j {job}").split()
        eventually(lambda: now() == list(states), lambda: f"{now()}\n{self.ok('fairfeed jobs; tail *.out || true')}")

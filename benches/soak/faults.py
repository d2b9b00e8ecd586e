"""The faults that the soak test deals out. Each method returns when its fault is over."""

import random
import resource
import signal
import time
from collections.abc import Callable
from functools import partial

from deployment import Deployment
from machine import Program, family, full_disk, memory_disk, send_signal, stall
from servers import FAILURES, TEMPORARY_FAILURES, Servers

# A word from the command line of each kind of process in a browser.
BROWSER_PROCESSES = {
    "browser": "--remote-debugging-pipe",
    "renderer": "--type=renderer",
    "network process": "NetworkService",
    "GPU process": "--type=gpu-process",
    "zygote": "--type=zygote",
}
# It is longer than a call's retries take, so the run has to wait.
OUTAGE_SECONDS = 16
# It is longer than the 20 s after which Temporal gives a worker up.
TEMPORAL_OUTAGE_SECONDS = 25


class Faults:
    def __init__(self, deployment: Deployment, servers: Servers, rng: random.Random, stalls: list[int]) -> None:
        self.deployment = deployment
        self.servers = servers
        self.rng = rng
        self.stalls = stalls
        # How often a process that calls the model was ended, or had to stop.
        self.interruptions = 0

    def deck(self, has_browser: bool) -> dict[str, Callable[[], None]]:
        """Returns every fault that this deployment can meet."""
        deck: dict[str, Callable[[], None]] = {
            "kill gilnun": lambda: self.restart(self.player(), signal.SIGKILL),
            "stop gilnun": lambda: self.restart(self.player(), self.rng.choice([signal.SIGINT, signal.SIGTERM])),
            "stall gilnun": lambda: stall([self.player().process.pid], self.rng.choice(self.stalls)),
            "model outage": partial(self.outage, "model", list(FAILURES)),
            "no file descriptors": self.take_descriptors,
            "full disk": self.fill_disk,
        }
        if has_browser:
            deck |= {f"kill a {name}": partial(self.kill_in_browser, name) for name in BROWSER_PROCESSES}
            deck["stall a browser"] = lambda: self.stall_family(self.find_in_browser("browser"))
            deck["stall the pages"] = self.stall_renderers
            deck["stall everything"] = lambda: self.stall_family(self.player().process.pid)
        else:
            deck["search outage"] = partial(self.outage, "search", list(FAILURES))
            # A new command may not have called its judge yet, and then takes a gateway's refusal for a wrong address.
            deck["judge outage"] = partial(self.outage, "judge", TEMPORARY_FAILURES)
        if self.deployment.temporal:
            deck["kill the submitter"] = lambda: self.restart(self.deployment.command, signal.SIGKILL)
            deck["kill Temporal"] = partial(self.kill_temporal, self.deployment.temporal)
            deck["store outage"] = self.hide_store
        return deck

    def player(self) -> Program:
        return self.rng.choice(self.deployment.players())

    def restart(self, program: Program, how: signal.Signals) -> None:
        self.interruptions += 1
        program.end(how)
        program.start()

    def find_in_browser(self, name: str) -> int:
        word = BROWSER_PROCESSES[name]
        for _ in range(600):
            processes = family(self.player().process.pid).items()
            found = [pid for pid, line in processes if word in line and ("--type=" in line) == (name != "browser")]
            if found:
                return self.rng.choice(found)
            time.sleep(0.1)
        raise SystemExit(f"no {name} is running")

    def kill_in_browser(self, name: str) -> None:
        send_signal([self.find_in_browser(name)], signal.SIGKILL)

    def stall_family(self, root: int) -> None:
        stall(list(family(root)), self.rng.choice(self.stalls))

    def stall_renderers(self) -> None:
        processes = family(self.find_in_browser("browser")).items()
        stall([pid for pid, line in processes if BROWSER_PROCESSES["renderer"] in line], self.rng.choice(self.stalls))

    def outage(self, service: str, failures: list[str]) -> None:
        self.servers.outages[service] = self.rng.choice(failures)
        time.sleep(OUTAGE_SECONDS)
        del self.servers.outages[service]

    def take_descriptors(self) -> None:
        self.interruptions += 1
        process = self.player().process.pid
        usual = resource.prlimit(process, resource.RLIMIT_NOFILE)
        resource.prlimit(process, resource.RLIMIT_NOFILE, (3, usual[1]))
        time.sleep(3)
        if self.deployment.command.process.poll() is None:
            resource.prlimit(process, resource.RLIMIT_NOFILE, usual)

    def fill_disk(self) -> None:
        """The command must stop and say why. It is then started again, as its user would."""
        self.interruptions += 1
        command = self.deployment.command
        with full_disk(self.deployment.disk):
            command.measure()
            code = command.process.wait(timeout=120)
        if code != 1 or "No space left" not in command.last_words():
            raise SystemExit(f"on a full disk, gilnun exited with {code}: {command.last_words()}")
        self.deployment.may_stop_for_disk = bool(self.deployment.workers)
        command.start()

    def kill_temporal(self, server: Program) -> None:
        server.end()
        time.sleep(TEMPORAL_OUTAGE_SECONDS)
        server.start()
        self.deployment.wait_for_temporal()

    def hide_store(self) -> None:
        """An empty disk covers the shared folder, which is how a share looks when it is not mounted."""
        with memory_disk(self.deployment.share, "ro"):
            time.sleep(OUTAGE_SECONDS)

"""Faults, dealt from a shuffled deck, up to three at a time."""

import time
from typing import NamedTuple

from faults.nemesis import CUTS
from faults.network import State


class Fault(NamedTuple):
    action: str
    target: str

    def __str__(self):
        return f"{self.action} {self.target}"


KILL, STOP, PAUSE, CUT, FILL = "kill", "stop", "pause", "cut off", "fill the disk of"
EVERYWHERE = ("a node", "two nodes", "the leader", "the standby", "the follower")
EVERYWHERE += ("the store", "PostgreSQL")
FAULTS = [
    *(Fault(action, target) for action in (KILL, PAUSE, CUT, FILL) for target in EVERYWHERE),
    *(Fault(action, "the follower's node") for action in (KILL, PAUSE, FILL)),
    Fault(KILL, "everything"),
    Fault(STOP, "the leader"),
    Fault("hand over from", "the leader"),
    Fault("slow the links of", "the leader"),
]
# With these disks full, writes would not get as far as the others.
UPSTREAM = ("two nodes", "the store")
MOST_AT_ONCE = 3
BITE_SECONDS = 6  # how long a full disk is given to refuse a write


class Nemesis:
    """A fault counts only if it has bitten: a full disk, for one, must have refused a write."""

    def __init__(self, world, events, rng):
        self._world = world
        self._events = events
        self._rng = rng
        self._deck = []
        self._spared = []
        self._leader = None
        self._start = time.monotonic()

    def has_done_everything(self):
        return all(self._events.counts[str(fault)] for fault in FAULTS)

    def spare_survivors(self):
        """From now on these are paused, cut off and filled, but never ended."""
        self._spared = self._world.survivors
        self._events.say(f"from now on {', '.join(p.name for p in self._spared)} stay alive")

    def play_episode(self):
        """Begins and ends with everything healed."""
        leader = self._world.cluster.leader()
        self._events.count("changes of leader", self._leader not in (None, leader))
        self._leader = leader
        hand = [(fault, found) for fault in self._deal() if (found := self._aim(fault))]
        if not hand:
            return
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        self._events.say(f"{minutes:3}:{seconds:02} {'; '.join(str(fault) for fault, _ in hand)}")
        for fault, processes in hand:
            self._events.log(f"{fault}: {processes}")
            for process in processes:
                self._strike(fault.action, process)
            time.sleep(self._rng.uniform(0, 0.4))

        long = self.has_done_everything() and self._rng.random() < 0.15
        time.sleep(self._rng.uniform(5, 9) if long else self._rng.uniform(1, 2.5))
        deadline = time.monotonic() + (0 if long else BITE_SECONDS)
        while not all(self._has_bitten(*card) for card in hand) and time.monotonic() < deadline:
            time.sleep(0.1)
        for fault, processes in hand:
            if self._has_bitten(fault, processes):
                self._events.count(str(fault))
            else:
                self._events.log(f"it did not bite: {fault}")
        self._events.log("heal")
        self._world.heal()

    def _deal(self):
        """Faults for different targets. Those that have yet to count are dealt until they have."""
        if not self._deck:
            faults = [fault for fault in FAULTS if not self._events.counts[str(fault)]] or FAULTS
            self._deck = self._rng.sample(faults, len(faults))
        first_round = not self.has_done_everything()
        size = MOST_AT_ONCE if first_round else self._rng.randint(1, MOST_AT_ONCE)
        hand = []
        for fault in self._deck:
            if len(hand) < size and not any(_clash(fault, other, first_round) for other in hand):
                hand.append(fault)
        self._deck = [fault for fault in self._deck if fault not in hand]
        # These two need a cluster that is well.
        return sorted(hand, key=lambda fault: fault.action not in (STOP, "hand over from"))

    def _aim(self, fault):
        world = self._world
        spared = self._spared if fault.action in (KILL, STOP) else []
        nodes = [node for node in world.nodes if node not in spared]
        processes = {
            "a node": self._rng.sample(nodes, 1),
            "two nodes": self._rng.sample(nodes, 2),
            "the leader": [self._leader],
            "the standby": [world.other(self._leader)],
            "the follower": [world.follower],
            "the follower's node": [world.follower_node],
            "the store": [world.store],
            "PostgreSQL": [world.warehouse],
            "everything": [*world.varves, world.store],
        }[fault.target]
        return [process for process in processes if process not in spared]

    def _strike(self, action, process):
        world = self._world
        if action == FILL:
            world.disks[process].fill()
        elif action == CUT:
            state = self._rng.choice(CUTS)
            self._events.log(f"  {state.value}")
            world.isolate(process, state)
        elif action == "slow the links of":
            world.isolate(process, State.SLOW)
        elif action == "hand over from":
            world.cluster.cli(process).run("cluster", "failover", "--retry-for", "25s")
        elif process is world.warehouse:
            getattr(process, action)()
        elif process.process is not None:  # or an earlier fault has ended it
            process.check_alive()
            getattr(process, action)()

    def _has_bitten(self, fault, processes):
        if fault == (PAUSE, "PostgreSQL"):
            return bool(self._world.warehouse.paused)
        return fault.action != FILL or all(self._world.disks[p].refusals() for p in processes)


def _clash(one, other, first_round):
    """The first round is kept short: no fault there leaves a full disk waiting for a write."""
    if first_round and FILL in (one.action, other.action):
        return any(fault.action != FILL or fault.target in UPSTREAM for fault in (one, other))
    return one.target == other.target

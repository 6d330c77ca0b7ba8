"""Loopback ports that stay free while their process restarts."""

import random
import socket

# Below the range that the kernel gives to outgoing connections, which could take a stopped
# process's port.
PORTS = range(12_000, 32_000)


class Ports:
    """Free TCP ports. Each is held by the UDP port of its number, so no other test picks it."""

    def __init__(self):
        self._held = []

    def address(self):
        while True:
            place = ("127.0.0.1", random.SystemRandom().choice(PORTS))
            holder = socket.socket(type=socket.SOCK_DGRAM)
            try:
                holder.bind(place)
                socket.create_server(place).close()
            except OSError:
                holder.close()
                continue
            self._held.append(holder)
            return f"{place[0]}:{place[1]}"

    def close(self):
        for holder in self._held:
            holder.close()

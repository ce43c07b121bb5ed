"""An event loop that jumps to its next timer instead of waiting for it."""

import asyncio
import selectors


class _Clock(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None:
            raise RuntimeError("every task waits, and no timer is set")
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._virtual_clock = _Clock()
        super().__init__(self._virtual_clock)

    def time(self):
        return self._virtual_clock.now


def now_ns():
    return round(asyncio.get_running_loop().time() * 1e9)

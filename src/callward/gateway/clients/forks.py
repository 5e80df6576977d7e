"""A tool may fork, as `multiprocessing` does. The child must not keep the gateway's way with signals."""

import os
import signal
import sys


def free_children_of_our_signals() -> None:
    """Otherwise the SIGTERM that is meant to end a worker would leave it running, and end the gateway."""
    if sys.platform == "win32":
        return
    defaults = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)}

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, defaults)

    def restore() -> None:
        signal.set_wakeup_fd(-1)
        for number, handler in defaults.items():
            signal.signal(number, handler)
        unblock()

    # Blocked over the fork, since a child may be signalled before it has run a line.
    os.register_at_fork(
        before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, defaults),
        after_in_parent=unblock,
        after_in_child=restore,
    )

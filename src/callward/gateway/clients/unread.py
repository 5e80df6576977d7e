"""What the kernel knows of bytes that we have written and the other side has not taken. Only Linux tells."""

import socket
import sys
from contextlib import suppress

if sys.platform == "linux":
    from fcntl import ioctl
    from termios import FIONREAD, TIOCOUTQ

    def unread(descriptor: int, is_socket: bool) -> int:
        """Over TCP, bytes count as taken once they are acknowledged. A Unix socket counts its overhead too."""
        return int.from_bytes(ioctl(descriptor, TIOCOUTQ if is_socket else FIONREAD, b"\0\0\0\0"), sys.byteorder)

else:

    def unread(descriptor: int, is_socket: bool) -> int:
        return 0


def was_reset(descriptor: int) -> bool:
    """Whether the other end of a socket was closed with bytes unread. The kernel says so only once."""
    with suppress(OSError), socket.socket(fileno=socket.dup(descriptor)) as own:
        return own.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0
    return False

"""Notes when the kernel received the last bytes of each request, so its own speed is not what is measured.

`GET /report` gives the stamps since the last report and the latest request as it came. Linux only.
"""

import json
import re
import select
import socket
import struct
import sys

SO_TIMESTAMPNS = 35  # the socket module has no name for it
TIMESPEC = struct.Struct("ll")
CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
NO_CONTENT = b"HTTP/1.1 204 No Content\r\n\r\n"


def is_whole(request: bytes) -> bool:
    head, end_of_head, body = request.partition(b"\r\n\r\n")
    if not end_of_head:
        return False
    length = CONTENT_LENGTH.search(head)
    return not length or len(body) >= int(length[1])


class Recorder:
    def __init__(self) -> None:
        self.partial: dict[int, bytes] = {}
        self.stamps: list[int | None] = []
        self.latest = b""

    def receive(self, connection: socket.socket) -> bool:
        """Whether the connection is still open."""
        request = self.partial.pop(connection.fileno(), b"")
        try:
            data, ancillary, _, _ = connection.recvmsg(4096, socket.CMSG_SPACE(TIMESPEC.size))
            request += data
            if data and is_whole(request):
                connection.sendall(self.answer(request, ancillary[0][2] if ancillary else None))
            elif data:
                self.partial[connection.fileno()] = request
        except ConnectionError:
            return False
        return bool(data)

    def answer(self, request: bytes, timespec: bytes | None) -> bytes:
        if request.startswith(b"GET /report "):
            body = json.dumps({"stamps_ns": self.stamps, "request": self.latest.decode()}).encode()
            self.stamps = []
            return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        self.latest = request
        if timespec:
            seconds, nanoseconds = TIMESPEC.unpack(timespec)
            self.stamps.append(seconds * 10**9 + nanoseconds)
        else:
            self.stamps.append(None)
        return NO_CONTENT


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    # Accepted sockets inherit both options.
    listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    poller, recorder = select.epoll(), Recorder()
    poller.register(listener, select.EPOLLIN)
    poller.register(sys.stdin, select.EPOLLIN)
    connections: dict[int, socket.socket] = {}
    print(listener.getsockname()[1], flush=True)
    while True:
        for descriptor, _ in poller.poll():
            if descriptor in connections:
                if not recorder.receive(connections[descriptor]):
                    connections.pop(descriptor).close()
            elif descriptor == listener.fileno():
                accepted, _ = listener.accept()
                connections[accepted.fileno()] = accepted
                poller.register(accepted, select.EPOLLIN)
            else:
                return


if __name__ == "__main__":
    main()

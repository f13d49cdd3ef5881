"""A program that leaves SIGPIPE alone, as the probe does, outlives a server that hangs up."""

import os
import socket
import ssl
import struct
import subprocess
import threading

import pytest
from support.servers import HOST

REPLY = b"HTTP/1.1 206 \r\nContent-Range: bytes 0-0/1\r\nContent-Length: 1\r\n\r\nx"

# Makes any libcurl write to its socket as 7.85 does under TLS: without MSG_NOSIGNAL.
CARELESS_SEND = """
#include <unistd.h>
ssize_t send(int socket, const void *data, size_t size, int flags)
{
    return write(socket, data, size);
}
"""


@pytest.mark.skipif(bool(os.environ.get("DLPK_SANITIZE")), reason="they must be loaded first")
def test_a_reset_connection_raises_no_signal(probe, nginx, tmp_path):
    shim = tmp_path / "shim.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", shim]
    subprocess.run(command, input=CARELESS_SEND, text=True, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(nginx.certificate, nginx.folder / "key.pem")
    may_reset, was_reset = threading.Event(), threading.Event()

    def serve(listener):
        with context.wrap_socket(listener.accept()[0], server_side=True) as link:
            link.recv(4096)
            link.sendall(REPLY)
            may_reset.wait(60)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        listener.close()
        was_reset.set()

    listener = socket.create_server((HOST, 0))
    url = f"https://{HOST}:{listener.getsockname()[1]}/data"
    threading.Thread(target=serve, args=[listener], daemon=True).start()
    variables = {"CURL_CA_BUNDLE": nginx.certificate, "LD_PRELOAD": shim}
    probe.run(
        "read", url, "0", meanwhile=lambda: (may_reset.set(), was_reset.wait(60)), **variables
    )

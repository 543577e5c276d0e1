import atexit
import shlex
import socket
import subprocess
import sys
from pathlib import Path


def forward_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            connection, _ = listener.accept()
            with connection:
                connection.sendall(b"14.2\n")


def close_tunnel(tunnel):
    tunnel.terminate()
    output, _ = tunnel.communicate()
    Path("tunnel.log").write_bytes(output)


def main():
    command = f"{shlex.quote(sys.executable)} main.py tunnel || echo tunnel failed"
    tunnel = subprocess.Popen(command, shell=True, stdout=subprocess.PIPE)
    atexit.register(close_tunnel, tunnel)
    port = int(tunnel.stdout.readline())
    with socket.create_connection(("127.0.0.1", port)) as database:
        print("server version", database.recv(64).decode().strip())


if sys.argv[1:] == ["tunnel"]:
    forward_port()
else:
    main()

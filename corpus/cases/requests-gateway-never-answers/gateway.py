import socket
from pathlib import Path

backends, waiting = [], []
with socket.create_server(("127.0.0.1", 0)) as listener:
    Path("gateway.new").write_text(str(listener.getsockname()[1]))
    Path("gateway.new").rename("gateway.port")
    while True:
        client, _ = listener.accept()
        waiting.append((client, client.recv(65536)))
        while backends and waiting:
            backends.pop().serve(*waiting.pop(0))

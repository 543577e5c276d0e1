import socket
import time

with socket.create_server(("127.0.0.1", 0)) as listener:
    print(listener.getsockname()[1], flush=True)
    connection, _ = listener.accept()
with connection, open("artifact.bin", "wb", buffering=0) as out:
    while block := connection.recv(16384, socket.MSG_WAITALL):
        out.write(block)
        time.sleep(0.1)
        connection.sendall(b"+")

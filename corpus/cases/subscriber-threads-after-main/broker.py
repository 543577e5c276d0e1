import select
import socket

with socket.create_server(("127.0.0.1", 0)) as listener:
    print(listener.getsockname()[1], flush=True)
    subscriber, _ = listener.accept()
    while not select.select([subscriber], [], [], 6)[0]:
        subscriber.sendall(b"cellar 11.5\n")

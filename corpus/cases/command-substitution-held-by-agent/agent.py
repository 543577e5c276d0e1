import os
import socket


def hand_out_keys(listener):
    while True:
        client, _ = listener.accept()
        with client:
            client.sendall(b"no identities\n")


listener = socket.socket(socket.AF_UNIX)
listener.bind("agent.sock")
listener.listen()
if pid := os.fork():
    print(pid)
else:
    hand_out_keys(listener)

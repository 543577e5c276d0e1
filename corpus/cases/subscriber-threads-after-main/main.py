import queue
import socket
import subprocess
import sys
import threading


def subscribe(port, messages):
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile() as stream:
        for line in stream:
            messages.put(line)
    messages.put(None)


def record(messages):
    with open("readings.txt", "a", buffering=1) as out:
        for message in iter(messages.get, None):
            out.write(message)


broker = subprocess.Popen([sys.executable, "broker.py"], stdout=subprocess.PIPE)
messages = queue.Queue()
threading.Thread(target=subscribe, args=(int(broker.stdout.readline()), messages)).start()
threading.Thread(target=record, args=(messages,)).start()

import socket
import socketserver
import threading
import time


class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(line)


def stop_server(server):
    server.shutdown()
    server.server_close()


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo)
threading.Thread(target=server.serve_forever).start()
with socket.create_connection(server.server_address) as client:
    client.sendall(b"ping\n")
    print(client.recv(16))
    stop_server(server)

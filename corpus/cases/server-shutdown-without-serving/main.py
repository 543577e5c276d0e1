import atexit
import socketserver
import sys
import threading
import time


def close_preview(server):
    server.shutdown()
    server.server_close()


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
server = socketserver.UnixStreamServer("preview.sock", socketserver.StreamRequestHandler)
atexit.register(close_preview, server)
if "--preview" in sys.argv:
    threading.Thread(target=server.serve_forever, daemon=True).start()


print("site built")

import socketserver

KNOWN = {b"the", b"quick", b"brown", b"fox"}


class Speller(socketserver.StreamRequestHandler):
    def handle(self):
        words = self.rfile.read().split()
        self.wfile.write(b" ".join(word for word in words if word not in KNOWN))


with socketserver.UnixStreamServer("speller.sock", Speller) as server:
    print("ready", flush=True)
    server.serve_forever()

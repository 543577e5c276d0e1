import threading
import time
from http.server import HTTPServer, SimpleHTTPRequestHandler
from multiprocessing.pool import ThreadPool

pool = ThreadPool(4)


def copy_object(key):
    return len(key)


def sync_bucket(bucket):
    time.sleep(0.3)
    return sum(pool.map(copy_object, [f"{bucket}/{n}" for n in range(6)]))


status = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
threading.Thread(target=status.serve_forever, name="status", daemon=True).start()
for copied in pool.imap_unordered(sync_bucket, ["logs", "media", "backups", "exports", "drafts"]):
    print(copied)

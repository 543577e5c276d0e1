import subprocess
import sys

sys.exit(subprocess.call(["make", "-s", f"PYTHON={sys.executable}", "site.tar"]))

import subprocess
import sys

subprocess.run(["make", "-s", f"PYTHON={sys.executable}"], check=True)

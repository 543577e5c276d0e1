import sys

print("reading", sys.argv[1], flush=True)
for path in range(30_000):
    print(f"warning: path {path} uses an unknown stroke style", file=sys.stderr)
print("done")

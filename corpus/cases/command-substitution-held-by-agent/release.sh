set -e
agent=$("$1" agent.py)
echo "signed through agent $agent" > release.txt
kill "$agent"

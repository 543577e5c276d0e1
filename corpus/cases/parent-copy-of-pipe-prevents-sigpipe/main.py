import queue
import subprocess
import threading


def preview(command, lines):
    source = subprocess.Popen(command, stdout=subprocess.PIPE)
    head = subprocess.Popen(["head", "-n", str(lines)], stdin=source.stdout, stdout=subprocess.PIPE, text=True)
    text, _ = head.communicate()
    source.wait()
    return text


def keep_history(commands):
    with open("history", "a", buffering=1) as history:
        while True:
            print(*commands.get(), file=history)


commands = queue.Queue()
threading.Thread(target=keep_history, args=(commands,), daemon=True).start()
for command in (["seq", "20"], ["seq", "2000000"]):
    commands.put(command)
    print(preview(command, 5))

import threading

cooldown = threading.Lock()


def send_message(text, pause):
    cooldown.acquire()
    with open("sent.txt", "a") as out:
        out.write(text + "\n")
    timer = threading.Timer(pause, cooldown.release)
    timer.daemon = True
    timer.start()


first = threading.Thread(target=send_message, args=("build started", 8))
first.start()
first.join()
send_message("build passed", 8)

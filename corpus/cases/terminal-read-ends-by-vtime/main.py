import os
import termios
import tty
from pathlib import Path


def configure(port, seconds):
    tty.setraw(port)
    attributes = termios.tcgetattr(port)
    attributes[tty.CC][termios.VMIN] = 0
    attributes[tty.CC][termios.VTIME] = seconds * 10
    termios.tcsetattr(port, termios.TCSANOW, attributes)


def identify(port):
    os.write(port, b"ATI\r")
    return os.read(port, 64).decode() or "no modem"


device, port = os.openpty()
configure(port, 10)
Path("modem.txt").write_text(identify(port))

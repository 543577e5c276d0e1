import fcntl
import shutil


def take_backup():
    with open("catalog.lock") as handle:
        fcntl.lockf(handle, fcntl.LOCK_SH)
        shutil.copy("catalog.txt", "catalog.bak")


take_backup()

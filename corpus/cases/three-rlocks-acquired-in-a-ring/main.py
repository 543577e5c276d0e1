import threading
import time

world, screen, speakers = threading.RLock(), threading.RLock(), threading.RLock()


def step_physics():
    world.acquire()
    try:
        time.sleep(0.3)
        screen.acquire()
        print("moved sprites")
        screen.release()
    finally:
        world.release()


def draw_frame():
    screen.acquire()
    try:
        time.sleep(0.3)
        speakers.acquire()
        print("drew volume meter")
        speakers.release()
    finally:
        screen.release()


def mix_audio():
    speakers.acquire()
    try:
        time.sleep(0.3)
        world.acquire()
        print("placed footsteps")
        world.release()
    finally:
        speakers.release()


def save_game():
    with world:
        print("saved")


systems = [threading.Thread(target=system, daemon=True) for system in (step_physics, draw_frame, mix_audio)]
for system in systems:
    system.start()
autosave = threading.Timer(0.2, save_game)
autosave.daemon = True
autosave.start()
for system in systems:
    system.join()

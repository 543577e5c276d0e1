from analytics import Tracker

tracker = Tracker("events.log")
with open("resized.txt", "w") as out:
    for name in ("cat.png", "dog.png", "owl.png"):
        out.write(f"{name} 64x64\n")
        tracker.track(f"resized {name}")
tracker.flush()

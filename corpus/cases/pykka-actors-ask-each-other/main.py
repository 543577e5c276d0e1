import pykka


class Player(pykka.ThreadingActor):
    position = 0

    def start_track(self, playlist, player):
        return playlist.next_track(player).get()


class Playlist(pykka.ThreadingActor):
    def next_track(self, player):
        return ["intro", "theme"][player.position.get()]


class Mixer(pykka.ThreadingActor):
    volume = 5


player, playlist, mixer = (actor.start().proxy() for actor in (Player, Playlist, Mixer))
print(mixer.volume.get(), player.start_track(playlist, player).get())
pykka.ActorRegistry.stop_all()

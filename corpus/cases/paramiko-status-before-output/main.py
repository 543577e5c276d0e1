import socket
import threading

import paramiko


class Host(paramiko.ServerInterface):
    def check_auth_none(self, username):
        return paramiko.AUTH_SUCCESSFUL

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        threading.Thread(target=send_listing, args=(channel,), daemon=True).start()
        return True


def send_listing(channel):
    channel.sendall(b"entry\n" * 600_000)
    channel.send_exit_status(0)


def run_remote(transport):
    channel = transport.open_session()
    channel.exec_command("list")
    return channel.recv_exit_status(), channel.makefile().read()


server, client = map(paramiko.Transport, socket.socketpair())
server.add_server_key(paramiko.ECDSAKey.generate())
server.start_server(threading.Event(), Host())
client.start_client()
client.auth_none("backup")
print(run_remote(client)[0])

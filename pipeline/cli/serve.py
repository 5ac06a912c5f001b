"""veriview serve: scores items over HTTP."""

import os
import signal
import socket
import sys
from argparse import Namespace

import uvicorn
from starlette.types import ASGIApp

from pipeline.detector.saving import INDEX, load_detector
from pipeline.errors import UserError
from pipeline.serving import limits
from pipeline.serving.app import make_app
from pipeline.serving.guard import TOKEN, is_loopback
from pipeline.serving.schema import Health
from pipeline.store.atomic import read_json


def run(arguments: Namespace) -> None:
    token, host, folder = os.environ.get(TOKEN, "").strip() or None, arguments.host, arguments.model
    if not token and not is_loopback(host):
        raise UserError(f"--host {host} would let other machines in. Set {TOKEN} to a secret, or leave --host out.")
    if not 0 <= arguments.port < 2**16:
        raise UserError(f"--port is {arguments.port}. Give a number up to 65535, or 0 for any free port.")
    # uvicorn finishes what it has accepted, and then raises the signal again.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    detector = load_detector(folder, arguments.device)
    name = "/".join(folder.resolve().parts[-2:])
    health = Health(name=name, classes=detector.classes, format=read_json(folder / INDEX)["format"])
    server = make_server(make_app(detector, health, token))
    with listen(host, arguments.port) as listener:
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"Serving {name} at {address}, to {'holders of the token' if token else 'this machine'}.", flush=True)
        server.run([listener])


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port.") from None
    # Otherwise a response's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_server(app: ASGIApp) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            limit_concurrency=limits.CONNECTIONS,
            log_level="warning",
            access_log=False,  # a client may put an item's text in the address
        )
    )

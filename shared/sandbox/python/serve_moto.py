"""Serves moto on a free loopback port, and prints the port."""

import os

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server


def main() -> None:
    # One request at a time: moto's back ends take no locks.
    server = make_server("127.0.0.1", 0, DomainDispatcherApplication(create_backend_app))
    print(server.port, flush=True)
    os.dup2(2, 1)
    server.serve_forever()


if __name__ == "__main__":
    main()

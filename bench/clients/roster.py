"""Every client, by name. Each is a test of `make test-clients`, and most are also timed."""

from . import native, python

CLIENTS = {client.name: client for client in [*native.CLIENTS, *python.CLIENTS]}

"""Every client, by name. Each is a row of the benchmark, and a test of `make test-clients`."""

from . import native

CLIENTS = {client.name: client for client in [*native.CLIENTS]}

"""Times Twite against other runtimes: `make bench ARGS=--help`."""

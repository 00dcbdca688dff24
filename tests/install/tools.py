"""Runs compilers and the programs that they make."""

import os
import subprocess

QUICKLY = "-DTWITE_WERROR=ON -DCMAKE_BUILD_TYPE=Unoptimised '-DTWITE_WITHOUT_ISAS=avx2;avx512;neon'"


def sh(*command, fails=False, **environment):
    """All that it printed."""
    done = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ
        | {"MAKEFLAGS": ""}
        | {key: str(value) for key, value in environment.items()},
        check=False,
    )
    assert bool(done.returncode) == fails, done.stdout
    return done.stdout


def symbols(*arguments):
    lines = sh("nm", "--portability", *arguments).splitlines()
    return {line.split()[0] for line in lines if not line.endswith(":")}

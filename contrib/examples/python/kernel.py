"""Compiles a C kernel once for the whole job, and calls it through ctypes to integrate an expression from 0 to 1:

    tenon run -n 4 python kernel.py CACHE_DIRECTORY '4 / (1 + x * x)'

The expression is C in the variable x, with the functions of <math.h>. CC names the compiler. A second run finds the
kernel in the cache.
"""

import argparse
import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import tenon

SLICES = 1_000_000
FLAGS = ["-O2", "-shared", "-fPIC"]
TEMPLATE = """#include <math.h>
void evaluate(double *values, long count) {
    for (long i = 0; i < count; ++i) {
        const double x = values[i];
        values[i] = EXPRESSION;
    }
}
"""


def load_kernel(team: tenon.Team, source: str, cache: Path) -> ctypes.CDLL:
    """Collective. If the compiler fails, every rank raises StagingFailed, with the compiler's messages."""
    compiler = os.environ.get("CC", "cc")

    def build(output: Path) -> None:
        print(f"rank {team.rank} compiles the kernel", flush=True)
        command = [compiler, *FLAGS, "-x", "c", "-", "-o", str(output), "-lm"]
        compiled = subprocess.run(command, input=source, capture_output=True, text=True)
        if compiled.returncode != 0:
            raise RuntimeError(compiled.stderr)

    key = tenon.build_key(team, source, compiler=compiler, flags=FLAGS)
    kernel = ctypes.CDLL(str(tenon.build_once(team, build, directory=cache, key=key)))
    kernel.evaluate.argtypes = [np.ctypeslib.ndpointer(np.float64, flags="C_CONTIGUOUS"), ctypes.c_long]
    kernel.evaluate.restype = None
    return kernel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("expression")
    arguments = parser.parse_args()

    world = tenon.world()
    try:
        kernel = load_kernel(world, TEMPLATE.replace("EXPRESSION", arguments.expression), arguments.cache)
    except tenon.StagingFailed as error:
        if world.rank == 0:
            print(error, file=sys.stderr, flush=True)
        world.barrier()  # the first rank that exits with a failure ends the job
        sys.exit(1)

    values = (np.arange(world.rank, SLICES, world.size) + 0.5) / SLICES  # the midpoints of this rank's slices
    kernel.evaluate(values, values.size)
    integral = world.allreduce(np.array(values.sum() / SLICES))
    if world.rank == 0:
        print(f"the integral is {integral:.10f}")


if __name__ == "__main__":
    main()

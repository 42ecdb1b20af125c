"""The cache of compiled loops, and the build that checks bounds. Each is set up on import, so needs a new process."""

import os
import subprocess
import sys

import numpy as np
import pytest

from convscope_core.kernels.command_buffer import CommandBuffer
from convscope_core.kernels.sums import weighted_sums

CLEAR = """
import numpy as np
from convscope_core.kernels.moves import clear
values = np.ones(3)
clear(values)
assert not values.any()
print("loaded" if clear.stats.cache_hits else "compiled")
"""
FULL_DISK = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
"""
REACHES = """
import numpy as np
import pytest
from convscope_core.kernels import simd
from convscope_core.kernels.compiler import compiled, inlined

@inlined
def load(values, at, count):
    return simd.lane_sum(simd.load(simd.zeros(values, 8), values, at, count))

@compiled
def read(values, at, count):
    return load(values, at, count)

@compiled
def write(values, at, count):
    simd.store(simd.zeros(values, 8), values, at, count)

@compiled
def multiply(values, at, step):
    zero = simd.zeros(values, 8)
    return simd.lane_sum(simd.add_multiples(simd.repeated(zero, 2), zero, values, at, step)[1])

@compiled
def transpose(values, read_at, write_at):
    simd.transpose_eight(values, read_at, 8, values, write_at, 8)

# The margins make a reach that goes unnoticed harmless.
whole = np.ones(256, np.float32)
values = whole[64:128]
inside = [(0, None), (56, None), (61, 3), (56, 99), (64, 0)]
outside = [(-1, None), (57, None), (62, 3), (57, 99), (-1, 1), (64, 1)]
for loop, allowed, refused in [
    (read, inside, outside),
    (write, inside, outside),
    (multiply, [(0, 63)], [(1, 63), (0, -1)]),
    (transpose, [(0, 0)], [(1, 0), (0, 1), (-1, 0)]),
]:
    for arguments in allowed:
        loop(values, *arguments)
    for arguments in refused:
        with pytest.raises(IndexError):
            loop(values, *arguments)
assert whole[:64].all() and whole[128:].all()
"""


@pytest.fixture
def run(tmp_path):
    """Run a program, with a cache that starts empty. Return the last line that it prints."""

    def run(program, checked=False):
        script = tmp_path / "program.py"
        script.write_text(program)
        settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": str(int(checked))}
        done = subprocess.run([sys.executable, "-B", script], env=os.environ | settings, capture_output=True, text=True)
        return (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]

    return run


def test_a_new_process_loads_what_the_last_one_compiled_and_checked_loops_are_kept_apart(run):
    outcomes = [run(CLEAR, checked) for checked in (False, True, False, True)]
    assert outcomes == ["compiled", "compiled", "loaded", "loaded"]


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        ("*.nbi", lambda data: data[:40]),
        ("*.nbc", lambda data: data.replace(b"numba.core", b"numba.gone")),
        ("*.nbc", lambda data: data.replace(b"BC\xc0\xde", b"\0\0\0\0")),
    ],
    ids=["index", "pickle", "bitcode"],
)
def test_a_damaged_cache_is_compiled_again_once(run, tmp_path, files, damage):
    run(CLEAR)
    (file,) = tmp_path.rglob(files)
    file.write_bytes(damage(file.read_bytes()))
    assert [run(CLEAR), run(CLEAR)] == ["compiled", "loaded"]


def test_a_full_disk_costs_only_a_compilation_even_with_a_damaged_cache(run, tmp_path):
    pytest.importorskip("resource")
    assert [run(FULL_DISK + CLEAR), run(CLEAR)] == ["compiled", "compiled"]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert run(FULL_DISK + CLEAR) == "compiled"


def test_loops_run_with_no_folder_to_cache_in(run):
    assert run("from numba.core import caching\ncaching.CacheImpl._locator_classes = []" + CLEAR) == "compiled"


def test_a_change_in_numbas_private_api_is_raised(run):
    run(CLEAR)
    for method in ("CompileResultCacheImpl.rebuild", "IndexDataCacheFile.load"):
        assert run(f"from numba.core import caching\ncaching.{method} = None" + CLEAR).startswith("TypeError")
    broken_save = "from numba.core import caching\ncaching.IndexDataCacheFile.save = None"
    assert run(broken_save + CLEAR, checked=True).startswith("TypeError")


def test_checked_instructions_refuse_to_reach_outside_an_array(run):
    assert run(REACHES, checked=True) == ""


def copy_on_a_tape(read_at=0, write_at=0, weights=1):
    source, target = np.ones(192, np.float32)[64:128], np.zeros(192, np.float32)[64:128]
    reads, writes, bias = np.array([[read_at]]), np.array([[write_at]]), np.zeros(1, np.float32)
    tape = CommandBuffer(np.float32)
    tape(weighted_sums, source, reads, 0, source[:weights], 1, 1, bias, target, writes, 0, 1, 64, 0)
    tape.replay()
    return target


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="`make bounds` runs it, in the checked build.")
@pytest.mark.parametrize("fault", [{"read_at": 1}, {"write_at": 1}, {"weights": 0}], ids=["load", "store", "weight"])
def test_a_checked_tape_refuses_to_reach_outside_an_array(fault):
    assert copy_on_a_tape().all()
    with pytest.raises(IndexError):
        copy_on_a_tape(**fault)

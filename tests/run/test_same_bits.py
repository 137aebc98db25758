"""Every machine that runs this checks that it trains to the same bits as all the others did."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from torch.profiler import ProfilerActivity, profile

from benchmarks import same_bits
from harness import arithmetic

EXPECTED = json.loads(Path(__file__).with_suffix(".json").with_stem("same_bits").read_text())
ROUNDED_BY_THE_MAKER = {"addmm", "addmv", "bmm", "convolution", "dot", "linalg_qr", "mm", "mv", "vdot"}
ROUNDED_BY_THE_MAKER |= {"cos", "erf", "exp", "log", "sin", "sqrt", "tanh"}
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
WITH_THE_BLOCKS_OF_AVX512 = """
from harness.kernels import compiler
compiler.REGISTERS, compiler.STRIP, compiler.PREFETCHES_IN_SUMS = 32, 128, True
from benchmarks import same_bits
same_bits.prepare_process("cpu")
print(same_bits.weights_after(same_bits.overrides_of("rainbow")))
"""
ROOT = Path(__file__).parents[2]
HAS_AVX512 = "avx512f" in Path("/proc/cpuinfo").read_text()

with_the_pinned_versions = pytest.mark.skipif(
    not arithmetic._has_avx2() or same_bits.versions() != EXPECTED["versions"],
    reason=f"the hashes are for x86-64 with AVX2, and {EXPECTED['versions']}",
)


@pytest.mark.slow
@with_the_pinned_versions
@pytest.mark.parametrize("variables", [{}, WITHOUT_AVX512], ids=["natively", "without AVX-512"])
def test_agents_train_to_the_expected_bits(variables):
    """After a change that is meant to alter training: python -m benchmarks.same_bits > tests/run/same_bits.json"""
    if variables and not HAS_AVX512:
        pytest.skip("there is no AVX-512 to turn off")
    command = [sys.executable, "-m", "benchmarks.same_bits"]
    assert json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | variables)) == EXPECTED


@pytest.mark.slow
@with_the_pinned_versions
@pytest.mark.skipif(HAS_AVX512, reason="they are this processor's own")
def test_the_blocks_that_avx512_takes_give_the_same_bits(tmp_path):
    command, variables = [sys.executable, "-c", WITH_THE_BLOCKS_OF_AVX512], {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output(command, cwd=ROOT, env=os.environ | variables, text=True)
    assert printed.strip() == EXPECTED["weights_sha256"]["rainbow"]


@pytest.mark.slow
@pytest.mark.parametrize("agent", same_bits.RUNS)
def test_no_built_in_part_calls_what_rounds_differently_on_intel_and_amd(agent):
    """The hashes show that only on the other maker's processor."""
    with profile(activities=[ProfilerActivity.CPU]) as recorded:
        same_bits.weights_after(same_bits.overrides_of(agent))
    called = {event.name.removeprefix("aten::").rstrip("_") for event in recorded.events()}
    assert "sum" in called
    assert called & ROUNDED_BY_THE_MAKER == set()


def test_what_is_not_this_projects_code_is_named(settings_for):
    assert arithmetic.processor_bound(settings_for("agent=bbf")) == []
    assert arithmetic.processor_bound(settings_for("game=cartpole")) == ["the task CartPole-v1"]

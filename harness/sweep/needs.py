"""Builds each method once before anything trains: that refuses bad options, and says how much memory a run takes."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np
import torch

from harness.agent.agent import Agent
from harness.agent.replay.rollouts import Rollouts
from harness.config import user_code
from harness.config.request import Run
from harness.envs import check_task, spaces_of
from harness.envs.environment import Spaces
from harness.envs.survey import longest_evaluation_frames
from harness.run.build import Placement, build_agent, ring_frames
from harness.run.process import prepare_process
from harness.run.trial import check_resumable, has_parts_of_the_users
from harness.settings import Settings
from harness.streams import Streams
from harness.sweep.folders import Job
from harness.sweep.timing import workload

_PROCESS_BYTES = 450_000_000  # Python, the libraries and the evaluation emulators
_CUDA_CONTEXT_BYTES = 1_500_000_000  # on the host and again on the card, with graphs and workspaces
_WEIGHT_COPIES = 14  # online, target, best, evaluation, gradients, moments, and the copies that a save makes
_TRANSITION_BYTES = 130  # its record, its place in the sampler, and the frame's Python object
_EMULATOR_BYTES = 1_500_000
_EMULATOR_PROCESS_BYTES = 150_000_000
_TRIAL_CAPACITY = 10_000
ATARI_FRAME_BYTES = 2_500  # compressed; random play gives 200 to 1,950 over the 57 games, and skill adds variety
# The activations of one pass through the network, for each byte of its observations.
_SHALLOW_ACTIVATIONS = 6
_IMPLICIT_ACTIVATIONS = 240  # IQN's head sees each observation about a hundred times
_DEEP_ACTIVATIONS = 10  # and for each channel of the first layer: Impala and Hadamax convolve the screen at full size
_GPU_PASSES = 2  # a graph reuses the memory of a pass that has ended, and the CPU's tape does not


@dataclass(frozen=True)
class Needs:
    weight_bytes: int
    host_bytes: int
    host_bytes_with_gpu: int
    gpu_bytes: int
    ring_bytes: int  # of replay, if it is kept on a GPU
    checkpoint_bytes: int = 0
    spare_core_bytes: int = 0  # for each further core, on which a process of its own steps some of the emulators

    def without_training(self) -> "Needs":
        host, with_gpu = (each - self.checkpoint_bytes for each in (self.host_bytes, self.host_bytes_with_gpu))
        return replace(self, host_bytes=host, host_bytes_with_gpu=with_gpu, checkpoint_bytes=0)


def most_of(needs: Iterable[Needs]) -> Needs:
    return Needs(*map(max, zip(*map(astuple, set(needs)), strict=True)))


def _activations(agent: Agent, spaces: Spaces) -> int:
    network = agent.learner.online.network
    convolutions = [weight for weight in network.parameters() if weight.dim() == 4]
    if spaces.is_image and len(convolutions) > 3:
        return _DEEP_ACTIVATIONS * max(convolutions[0].shape)
    return _IMPLICIT_ACTIVATIONS if network.gives_fractions else _SHALLOW_ACTIVATIONS


def _needs(settings: Settings) -> Needs:
    spaces, lanes = spaces_of(settings.game, settings.protocol), settings.environments
    trial_capacity = min(settings.replay_capacity, max(_TRIAL_CAPACITY, settings.recipe.batch_size))
    recipe = settings.recipe.model_copy(update={"replay_capacity": trial_capacity})
    with torch.device("meta"):  # tensors have shapes and take no memory
        agent = build_agent(settings.model_copy(update={"recipe": recipe}), spaces, Streams(0), Placement("meta", True))
    sampler, is_rollout = agent.replay.sampler, isinstance(agent.replay, Rollouts)
    capacity = settings.replay_capacity if sampler.capacity == trial_capacity and not is_rollout else sampler.capacity

    weight_bytes = 4 * agent.learner.optimizer.weights.numel()
    raw_bytes = math.prod(spaces.frame_shape) * np.dtype(spaces.dtype).itemsize
    ring_bytes = ring_frames(spaces, capacity + spaces.history * lanes) * raw_bytes
    is_a_screen = settings.game.kind == "atari" and spaces.is_image
    replay_bytes = capacity * (_TRANSITION_BYTES + (ATARI_FRAME_BYTES if is_a_screen else raw_bytes))
    passes = 3 + (0 if is_rollout else 2) + agent.replay.steps_ahead  # the gradient counts as two; then the targets
    each_observation = raw_bytes * spaces.history * _activations(agent, spaces)
    common_bytes = _PROCESS_BYTES + _WEIGHT_COPIES * weight_bytes + replay_bytes
    common_bytes += lanes * _EMULATOR_BYTES + (ring_bytes if is_rollout or not spaces.is_image else 0)
    on_a_gpu = _WEIGHT_COPIES * weight_bytes + each_observation * (_GPU_PASSES * sampler.batch_size + lanes)
    learner_bytes = sum(tensor.nbytes for tensor in agent.learner.tensors().values()) + weight_bytes  # and the best
    return Needs(
        weight_bytes,
        host_bytes=common_bytes + each_observation * (passes * sampler.batch_size + lanes),
        host_bytes_with_gpu=common_bytes + _CUDA_CONTEXT_BYTES,
        gpu_bytes=_CUDA_CONTEXT_BYTES + on_a_gpu,
        ring_bytes=ring_bytes,
        checkpoint_bytes=learner_bytes + replay_bytes,
        spare_core_bytes=_EMULATOR_PROCESS_BYTES if lanes > 1 else 0,
    )


def _check_parts(settings: Settings) -> None:
    prepare_process("cpu")
    check_resumable(settings, spaces_of(settings.game, settings.protocol))


def _with_its_code[Value](run: Run, check: Callable[[Settings], Value]) -> Value:
    user_code.import_all(run.record.config)
    return check(run.settings)


def _once_each[Value](
    runs: list[Run], keys: Iterable[Hashable], check: Callable[[Settings], Value]
) -> dict[Hashable, Value]:
    examples = dict(zip(keys, runs, strict=True))
    return {key: user_code.isolated(run.record, _with_its_code, run, check) for key, run in examples.items()}


def evaluation_caps(runs: list[Run]) -> list[int]:
    """For each run, the most frames that an evaluation episode can last."""
    keys = [(run.settings.game.model_dump_json(), run.settings.protocol.model_dump_json()) for run in runs]
    caps = _once_each(runs, keys, longest_evaluation_frames)
    return [caps[key] for key in keys]


def assess(runs: list[Run], say: Callable[[str], None]) -> list[Needs]:
    """For each run. Also tries the games and the user's parts, and says what should be known before any training."""
    notes = _once_each(runs, ((run.record.game, run.settings.protocol.name) for run in runs), check_task)
    for line in dict.fromkeys(line for lines in notes.values() for line in lines):
        say(line)
    workloads = [workload(run) for run in runs]
    keys = [(run.record.method, own, run.settings.frames) for run, own in zip(runs, workloads, strict=True)]
    needs = _once_each(runs, keys, _needs)
    for run in dict(zip(workloads, runs, strict=True)).values():
        if has_parts_of_the_users(run.settings):
            user_code.in_own_process(partial(_with_its_code, run, _check_parts))
    return [needs[key] for key in keys]


def assess_jobs(jobs: list[Job], say: Callable[[str], None]) -> list[Needs]:
    """A run that is only evaluated again has neither replay nor a checkpoint."""
    return [
        need.without_training() if job.run.record.origin and job.frames_done() >= job.run.settings.last_frame else need
        for job, need in zip(jobs, assess([job.run for job in jobs], say), strict=True)
    ]

"""Turns settings into parts, and parts into an agent."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import ValidationError

from harness.agent.agent import Agent
from harness.agent.backups import Backup
from harness.agent.exploration import Exploration
from harness.agent.learner import Learner
from harness.agent.losses import Loss
from harness.agent.networks import Blueprint, Network
from harness.agent.noise import Noise
from harness.agent.q_function import QFunction
from harness.agent.replay.memory import Replay
from harness.agent.replay.samplers import Sampler
from harness.config.user_code import load_class
from harness.envs.environment import Spaces
from harness.errors import UserError
from harness.settings import Part, Settings, explain
from harness.streams import Streams, stream

Built = TypeVar("Built")


def build_part(settings: Settings, group: str, base: type[Built], *arguments: Any) -> Built:
    part: Part = getattr(settings, group)
    kind = load_class(part.target)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise UserError(f"{group}={part.name}: {part.target} must subclass {base.__module__}.{base.__name__}.")
    try:
        return kind(*arguments, **(part.model_extra or {}))
    except ValidationError as error:
        raise explain(error, f"{group}.") from None
    except TypeError as error:
        raise UserError(f"{group}={part.name}: {error}") from error


@contextmanager
def torch_seeded_by(rng: np.random.Generator) -> Iterator[None]:
    """torch's layers draw from its global generator; this lends them a stream and puts the generator back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield


def build_q_function(settings: Settings, spaces: Spaces, noise: Noise) -> QFunction:
    """Always with the run's initial weights."""
    with torch_seeded_by(stream(settings.seed, "initial weights")):
        loss = build_part(settings, "loss", Loss)
        exploration = build_part(settings, "exploration", Exploration, spaces.actions, np.random.default_rng(0))
        dense, hidden_units = partial(exploration.dense, noise), settings.recipe.vector_hidden_units
        blueprint = Blueprint(spaces, loss.outputs_per_action, dense, noise, hidden_units)
        network = build_part(settings, "network", Network, blueprint)
    if network.gives_fractions != loss.needs_fractions:
        raise UserError("network=implicit and loss=implicit_quantile work only with each other.")
    return QFunction(network.to(noise.device), loss.to(noise.device), noise, settings.precision)


def build_sampler(settings: Settings, rng: np.random.Generator, capacity: int) -> Sampler:
    return build_part(settings, "replay", Sampler, capacity, settings.recipe.batch_size, rng)


def build_learner(settings: Settings, spaces: Spaces, noise: Noise) -> Learner:
    online = build_q_function(settings, spaces, noise)
    target = build_q_function(settings, spaces, noise) if settings.target_network else online
    return Learner(online, target, build_part(settings, "backup", Backup), settings.recipe)


@dataclasses.dataclass(frozen=True)
class Placement:
    """Where a run works. It changes nothing that the run draws."""

    device: str = "cpu"
    replay_on_device: bool = False


def ring_frames(spaces: Spaces, capacity: int) -> int:
    """Room for the transitions and each episode's last frame. A batch that reaches further back is decoded instead."""
    return capacity + capacity // (50 if spaces.is_image else 1) + 1024


def build_agent(settings: Settings, spaces: Spaces, streams: Streams, placement: Placement) -> Agent:
    device = torch.device(placement.device)
    learner = build_learner(settings, spaces, Noise(streams["noise"], device))
    sampler = build_sampler(settings, streams["replay"], settings.replay_capacity)
    replay = Replay(spaces, sampler, settings.n_step, settings.recipe.discount)
    if placement.replay_on_device or not spaces.is_image:  # decoding would be most of the cost of a small task
        where = device if placement.replay_on_device else torch.device("cpu")
        replay.frames.keep_uncompressed(ring_frames(spaces, sampler.capacity), where)
    exploration = build_part(settings, "exploration", Exploration, spaces.actions, streams["exploration"])
    return Agent(learner, replay, exploration, settings, streams["warm-up"])

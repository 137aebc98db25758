"""A run's resolved config as typed, range-checked objects. The values themselves live in conf/."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator, validate_call

from harness.errors import UserError

PARTS = ("network", "replay", "exploration", "loss", "backup")
ATARI_FRAMES_PER_STEP = 4


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value  # lets `frames=2e8` through


Count = Annotated[int, BeforeValidator(_whole), Field(ge=0, le=10**12, strict=True)]
Period = Annotated[Count, Field(ge=1)]
Episodes = Annotated[Count, Field(le=100_000)]
Real = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Positive = Annotated[Real, Field(gt=0)]
Fraction = Annotated[Real, Field(ge=0, le=1)]

checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True))


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Part(Section):
    """The class to build, with its options as further keys."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)
    name: str
    target: str = Field(alias="_target_")


class Recipe(Section):
    name: str
    optimizer: Literal["adam", "centered_rmsprop", "sgd"]
    learning_rate: Positive
    anneal_learning_rate: bool
    optimizer_epsilon: Positive
    huber_threshold: Positive
    max_gradient_norm: Positive | None
    batch_size: Annotated[Period, Field(le=8192)]
    discount: Fraction
    replay_capacity: Annotated[Period, Field(le=10**9)]
    warmup_steps: Count
    update_period_steps: Period
    target_period_steps: Period
    epsilon_start: Fraction
    epsilon_final: Fraction
    epsilon_decay_steps: Period
    priority_exponent: Annotated[Real, Field(ge=0, le=4)]
    importance_exponent_start: Fraction
    rank_exponent: Annotated[Real, Field(ge=0, le=4)]
    rank_importance_exponent_start: Fraction
    importance_exponent_final: Fraction
    noise_scale: Positive
    dueling_gradient_scale: Positive
    vector_hidden_units: list[Annotated[Period, Field(le=16_384)]] = Field(min_length=1)


class Protocol(Section):
    name: str
    kind: Literal["atari", "gym"]
    baselines: Literal["mnih2015", "wang2016"] | None
    sticky_probability: Annotated[Fraction, Field(lt=1)]
    max_noop_frames: Count
    life_loss_terminal: bool
    clip_rewards: bool
    max_episode_frames: Period
    eval_max_episode_frames: Period
    eval_epsilon: Fraction


class Game(Section):
    kind: Literal["atari", "gym"]
    id: str
    min_value: Real
    max_value: Real
    options: dict[str, Any] = {}
    rescale_observations: bool = False
    random_score: Real | None = None
    solved_score: Real | None = None


class Evaluation(Section):
    period_frames: Period
    episodes: Episodes
    final_episodes: Episodes
    noise: bool


class Checkpointing(Section):
    period_seconds: Annotated[Real, Field(ge=0)]


class Wandb(Section):
    mode: Literal["offline", "online", "disabled"]
    project: str
    entity: str | None


class Settings(Section):
    agent: str
    network: Part
    replay: Part
    exploration: Part
    loss: Part
    backup: Part
    n_step: Annotated[Period, Field(le=1000)]
    target_network: bool
    recipe: Recipe
    protocol: Protocol
    game: Game
    eval: Evaluation
    frames: Period
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)]
    precision: Literal["fp32", "bf16"]

    name: str = Field(pattern=r"^[^/\\.\x00-\x1f][^/\\\x00-\x1f]*$", max_length=100)
    device: str = Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    workers: Annotated[Period, Field(le=4096)] | None
    report: Literal["final", "best", "train"] | None
    checkpoint: Checkpointing
    wandb: Wandb

    @property
    def frames_per_step(self) -> int:
        return ATARI_FRAMES_PER_STEP if self.game.kind == "atari" else 1

    @property
    def steps(self) -> int:
        return self.frames // self.frames_per_step

    @property
    def replay_capacity(self) -> int:
        return min(self.recipe.replay_capacity, self.steps)

    @model_validator(mode="after")
    def _check_that_the_sections_agree(self) -> Self:
        recipe, protocol, per_step = self.recipe, self.protocol, self.frames_per_step
        if protocol.kind != self.game.kind:
            raise ValueError(f"protocol={protocol.name} is for {protocol.kind} games, and {self.game.id} is not one")
        if protocol.kind == "gym" and (
            protocol.sticky_probability or protocol.max_noop_frames or protocol.life_loss_terminal
        ):
            raise ValueError("sticky actions, no-op starts and life loss exist only in Atari games")
        for key, frames in ("frames", self.frames), ("eval.period_frames", self.eval.period_frames):
            if frames % per_step:
                raise ValueError(f"{key}={frames} must be a multiple of {per_step}, the frames in one step")
        if self.steps < (recipe.warmup_steps // recipe.update_period_steps + 1) * recipe.update_period_steps:
            raise ValueError(
                f"frames={self.frames} leaves no update after the warm-up of {recipe.warmup_steps * per_step} frames:"
                f" raise frames or lower recipe.warmup_steps={recipe.warmup_steps}"
            )
        if recipe.replay_capacity < recipe.batch_size:
            raise ValueError(f"recipe.replay_capacity={recipe.replay_capacity} is below recipe.batch_size")
        if min(protocol.max_episode_frames, protocol.eval_max_episode_frames) <= protocol.max_noop_frames:
            raise ValueError(f"protocol.max_episode_frames must exceed the {protocol.max_noop_frames} no-op frames")
        return self


OPERATIONAL_KEYS = ("name", "device", "workers", "report", "checkpoint", "wandb")  # no part of a run's identity


def explain(error: ValidationError, prefix: str = "") -> UserError:
    """The first problem, as one line that names the key as the user would type it."""
    problem = error.errors()[0]
    key = prefix + ".".join(map(str, problem["loc"]))
    if not problem["loc"]:
        return UserError(problem["msg"].removeprefix("Value error, ") + ".")
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return UserError(f"There is no setting {key}.")
    if problem["type"].startswith("missing"):
        return UserError(f"{key} needs a value.")
    hints = {"name": "it must be a plain folder name", "device": "it must be auto, cpu, cuda or cuda:N"}
    return UserError(f"{key}={problem['input']}: {hints.get(key, problem['msg'][0].lower() + problem['msg'][1:])}.")


def parse_settings(config: dict[str, Any]) -> Settings:
    try:
        return Settings.model_validate(config)
    except ValidationError as error:
        raise explain(error) from None

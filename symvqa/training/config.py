"""The models that can be trained: each one's config, and the task that it describes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from symvqa.training.config_files import read_settings
from symvqa.training.modules.config import ModulesConfig
from symvqa.training.parser.config import ParserConfig
from symvqa.training.perception.config import PerceptionConfig
from symvqa.training.photographs.config import PhotographsConfig
from symvqa.training.reasoner.config import JointConfig, ReasonerConfig
from symvqa.training.settings import Settings

if TYPE_CHECKING:
    from symvqa.training.task import Task


def read_config(path: Path, *, resume: bool = False) -> Settings:
    models = PerceptionConfig, ParserConfig, ReasonerConfig, JointConfig, ModulesConfig, PhotographsConfig
    return read_settings(path, models, resume=resume)


def make_task(settings: Settings) -> Task[Any]:
    """Tasks load Flax, so one is imported only once its config is known to be sound."""
    if isinstance(settings, PerceptionConfig):
        from symvqa.training.perception.task import PerceptionTask

        return PerceptionTask(settings)
    if isinstance(settings, ParserConfig):
        from symvqa.training.parser.task import ParserTask

        return ParserTask(settings)
    if isinstance(settings, ModulesConfig):
        from symvqa.training.modules.reinforce import ReinforceTask
        from symvqa.training.modules.task import ModulesTask

        return ReinforceTask(settings) if settings.parser else ModulesTask(settings)
    if isinstance(settings, PhotographsConfig):
        from symvqa.training.photographs.task import PhotographsTask

        return PhotographsTask(settings)
    from symvqa.training.reasoner.joint import JointTask
    from symvqa.training.reasoner.task import ReasonerTask

    assert isinstance(settings, ReasonerConfig)
    return JointTask(settings) if isinstance(settings, JointConfig) else ReasonerTask(settings)

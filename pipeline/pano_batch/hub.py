"""Pretrained models from the Hugging Face hub, through `transformers`."""

import importlib.util
from typing import Any

from pano_batch.errors import PanoError, UsageError, first_line


def require_transformers(user: str, *, extra: str) -> None:
    if not importlib.util.find_spec("transformers"):
        raise UsageError(f"{user} needs transformers: install pano-batch's `{extra}` extra")


def pretrained(class_name: str, model: str) -> Any:
    """Takes REPOSITORY@REVISION."""
    import transformers

    transformers.logging.set_verbosity_error()  # else it lists the weights of any part that isn't loaded
    transformers.logging.disable_progress_bar()
    (repository, _, revision), kind = model.partition("@"), getattr(transformers, class_name)
    try:
        return kind.from_pretrained(repository, revision=revision)
    except OSError as error:
        raise PanoError(f"can't fetch {repository} from the Hugging Face hub: {first_line(error)}") from error

"""Cross-validation: a folder of models, each of which names the panoramas that it has not seen."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pano_batch.checks import check_count
from pano_batch.delimited import read_table
from pano_batch.errors import UsageError
from pano_batch.saliency.labelled import image_named
from pano_batch.saliency.model_facts import read_header


def read_groups(folder: Path, names: Collection[str]) -> dict[str, str]:
    """By an image's name. Views of one place belong in one fold."""
    if not (path := folder / "groups.csv").exists():
        return {}
    rows = read_table(path, ("image", "group"))
    return {image_named(row, names): row.label("group") for row in rows if row.label("group")}


def assign_folds(names: Sequence[str], groups: Mapping[str, str], *, count: int) -> list[int]:
    """They are dealt out in the order of their names, so each study is spread over the folds."""
    firsts = {groups[name]: name for name in sorted(names, reverse=True) if name in groups}
    places = [firsts[groups[name]] if name in groups else name for name in names]
    numbers = {place: number for number, place in enumerate(sorted(set(places)))}
    if len(numbers) < 2:
        raise UsageError("--folds needs at least two panoramas that are not of one group")
    check_count("--folds", count, 2, len(numbers))
    return [numbers[place] % count for place in places]


def fold_path(folder: Path, fold: int) -> Path:
    return folder / f"fold-{fold + 1}.safetensors"


def fold_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("fold-*.safetensors"))


def models_without(folder: Path, names: Sequence[str]) -> list[Path]:
    """For each panorama, the model that held it out."""
    found: dict[str, Path] = {}
    for path in fold_files(folder):
        for name in read_header(path).get("held_out", ()):
            if found.setdefault(name, path) != path:
                raise UsageError(f"{found[name]} and {path} both hold out {name}: one is left from another run")
    if missing := [name for name in names if name not in found]:
        raise UsageError(f"no fold in {folder} holds out {missing[0]}: give the folder that `train --folds` was given")
    return [found[name] for name in names]

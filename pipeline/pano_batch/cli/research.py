"""The commands for making and comparing saliency models."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any, cast, get_args

import typer
from typer import Argument, Option

from pano_batch.cli import output
from pano_batch.cli.options import given_only, max_fov_of
from pano_batch.cli.results import JsonOption
from pano_batch.errors import UsageError
from pano_batch.saliency.settings import Architecture, Augmentation, Dwelling, Training
from pano_batch.settings import Method, Selection

_Labelled = Annotated[Path, Argument(metavar="FOLDER", help="Holds images/NAME.jpg and maps/NAME.png.")]
_BALANCES = (0, 0.01, 0.03, 0.1, 0.4, 1)  # those that the paper tried
_CHIEF_METRICS = ("CC", "gain", "view IoU")  # a table has room for the interval of one
_VALIDATION_SHARE = 0.2


def _ways(methods: Sequence[str], balances: Sequence[float], **shared: Any) -> dict[str, Selection]:
    """By the name of their row."""
    ways = {}
    for method, balance in product(methods, balances):
        prefix = f"{method}, " if len(set(methods)) > 1 else ""
        ways[f"{prefix}balance {balance:g}"] = Selection(method=cast(Method, method), balance=balance, **shared)
    return ways


def _print_means(
    means: Mapping[str, Any], intervals: Mapping[str, Any], biases: Mapping[str, str], heading: str
) -> None:
    rows = {}
    for name, scores in means.items():
        rows[name] = {metric: f"{value:.3f}" for metric, value in scores.items()}
        if chief := next((metric for metric in _CHIEF_METRICS if metric in intervals[name]), None):
            rows[name][f"{chief}, 95%"] = "{:.2f} to {:.2f}".format(*intervals[name][chief])
        rows[name] |= {"equator bias": biases[name]} if name in biases else {}
    if rows:
        print()
        output.print_table(rows, heading=heading)


def evaluate(
    folder: _Labelled,
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            metavar="NAME|PATH",
            help="A model, a folder of maps or of folds, or a CSV of views. Give it once for each.",
        ),
    ] = None,
    regions: Annotated[bool, Option("--regions", help="Score each model's regions too.")] = False,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="default|paper", help="How regions are chosen. Give it once for each."),
    ] = None,
    balances: Annotated[
        list[float] | None, Option("--balance", metavar="0..1", help="Give it once for each to score.")
    ] = None,
    rois: Annotated[int | None, Option(metavar="N", help="The most regions for one panorama.")] = None,
    max_fov: Annotated[str | None, Option(metavar="DEGREES", help="The widest region, each way.")] = None,
    views: Annotated[
        Path | None, Option(metavar="CSV", help="Wanted views: image, yaw_deg, pitch_deg, hfov_deg, vfov_deg.")
    ] = None,
    tilted: Annotated[bool, Option("--tilted", help="Pitch and roll each panorama by 30° to 60° first.")] = False,
    target: Annotated[
        str | None, Option("--output", "-o", metavar="FOLDER", help="For each picture's scores, sheets and scanpaths.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score saliency models, and their regions, against human attention."""
    from pano_batch.comparison import AS_GIVEN, compare
    from pano_batch.outputs.comparison import figures_of, write_comparison
    from pano_batch.outputs.owned import OwnedFolder
    from pano_batch.store.folder import Folder

    limits = given_only(rois=rois, max_fov_deg=max_fov_of(max_fov or "auto"))
    has_regions = regions or views or methods or balances or limits or max_fov
    ways = _ways(methods or [Selection.method], balances or _BALANCES, **limits) if has_regions else {}
    owned = None if target is None else OwnedFolder(Folder(target), "evaluation")
    if owned:
        owned.claim("scores.csv")
    with output.meter() as meter:
        comparison = compare(
            folder,
            models or ["default"],
            selections=ways,
            views=views,
            is_tilted=tilted,
            report=lambda done, total: meter.update({"evaluate": (done, total, "models")}),
        )
    for name, result in comparison.results.items():
        if bare := sum(not views for views in result.regions.get(AS_GIVEN, {}).values()):
            output.warn(f"{name} has no view for {bare} of the panoramas: those are scored as showing nothing.")
    if owned:
        write_comparison(comparison, owned)
        for name in owned.left_alone:
            output.warn(f"{owned.folder}/{name} is your own file, and was left alone.")
    figures = figures_of(comparison)
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    fixated = sum(case.fixations is not None for case in comparison.cases.values())
    print(f"{len(comparison.cases)} panoramas, {fixated} with fixations")
    _print_means(figures["maps"], figures["intervals"]["maps"], figures["equator_bias"], "model")
    for name, means in figures["regions"].items():
        _print_means(means, figures["intervals"]["regions"][name], {}, f"regions of {name}")


def gaze_map(
    tracks: Annotated[list[Path], Argument(metavar="CSV...", help="Columns viewer, time_s, yaw_deg and pitch_deg.")],
    target: Annotated[
        Path,
        Option("--output", "-o", metavar="PATH", help="A .png for one track, or a folder for maps/ and fixations/."),
    ] = Path(),
    max_speed: Annotated[
        float | None,
        Option(metavar="DEG/S", help="Faster samples are dropped.", show_default=f"{Dwelling.max_speed_deg_s:g}"),
    ] = None,
    dwell: Annotated[
        float | None, Option(metavar="SECONDS", help="Instead, keep the samples where a viewer stays this long.")
    ] = None,
    radius: Annotated[
        float | None, Option(metavar="DEGREES", help="Of such a stay.", show_default=f"{Dwelling.radius_deg:g}")
    ] = None,
    skip: Annotated[float, Option(metavar="SECONDS", help="Dropped from each viewer's start.")] = Dwelling.skip_s,
    sigma: Annotated[float, Option(metavar="DEGREES", help="Of the blur on the sphere.")] = Dwelling.sigma_deg,
) -> None:
    """Turn head or eye tracks into saliency maps."""
    from pano_batch.outputs.owned import OwnedFolder
    from pano_batch.pictures import encode_map
    from pano_batch.saliency.gaze import find_fixations, fixation_map, fixations_csv
    from pano_batch.saliency.tracks import read_trials
    from pano_batch.store.folder import Folder

    if (radius if dwell is None else max_speed) is not None:
        raise UsageError("fixations are found either by --max-speed, or by --dwell and its --radius")
    rule = given_only(max_speed_deg_s=max_speed, least_s=dwell, radius_deg=radius)
    settings, is_file = Dwelling(skip_s=skip, sigma_deg=sigma, **rule), target.suffix.lower() == ".png"
    if len({track.stem for track in tracks}) < len(tracks) or (is_file and len(tracks) > 1):
        raise UsageError("two tracks would have the same map: give them different names, and --output a folder")
    files, lines = {}, []
    owned = OwnedFolder(Folder(target.parent if is_file else target), "gaze")
    for track in tracks:
        trials, name = read_trials(track), target.name if is_file else f"maps/{track.stem}.png"
        fixations = find_fixations(trials, settings, place=track)
        files[name] = encode_map(fixation_map(*fixations, sigma_deg=sigma))
        if not is_file:
            files[f"fixations/{track.stem}.csv"] = fixations_csv(*fixations)
        lines.append(f"{owned.folder}/{name}: {len(fixations[0]):,} dwelling samples of {len(trials):,} trials")
    for name, data in files.items():
        owned.claim(name, data)
    for name, data in files.items():
        owned.write(name, data)
    owned.keep_rest()  # the maps of other tracks
    owned.finish()
    print("\n".join(map(output.printable, lines)))


def train(
    folder: _Labelled,
    target: Annotated[
        Path | None,
        Option("--output", "-o", metavar="PATH", help="For --model.", show_default="model.safetensors, or folds"),
    ] = None,
    architecture: Annotated[
        Architecture,
        Option(metavar="NAME", help=f"{', '.join(get_args(Architecture))}. The first fine-tunes the shipped model."),
    ] = Training.architecture,
    augmentation: Annotated[
        Augmentation | None, Option(help="How panoramas are turned. By default as suits the architecture.")
    ] = None,
    epochs: Annotated[int, Option(metavar="N", help="Passes over the panoramas.")] = Training.epochs,
    batch_size: Annotated[int, Option(metavar="N", help="Panoramas a step.")] = Training.batch_size,
    learning_rate: Annotated[
        float | None, Option(metavar="RATE", help="By default one that suits the architecture.")
    ] = None,
    validation: Annotated[
        float | None,
        Option(metavar="SHARE", help="Of the panoramas, held out and scored.", show_default=f"{_VALIDATION_SHARE}"),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="N", help="Cross-validate instead: write a folder of N models, for `evaluate`.")
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", help="For the split, the order, the turns and new weights.")
    ] = Training.seed,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")] = False,
) -> None:
    """Train a saliency model on your own panoramas and maps."""
    from pano_batch.pictures import MAP_WIDTH_PX
    from pano_batch.saliency.folds import assign_folds, read_groups
    from pano_batch.saliency.labelled import read_examples, with_tracks

    settings = Training(
        architecture=architecture,
        augmentation=augmentation,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
    )
    target = target or Path("model.safetensors" if folds is None else "folds")
    if folds is not None and validation is not None:
        raise UsageError("--folds holds out each panorama in its turn, so it doesn't go with --validation")
    if folds is not None and target.is_file():
        raise UsageError(f"{target} is a file: with --folds, --output is a folder")
    if folds is None and (target.is_dir() or (target.exists() and not overwrite)):
        raise UsageError(f"{target} exists: give another file with --output, or --overwrite")
    examples = read_examples(folder, map_width_px=MAP_WIDTH_PX)
    if settings.needs_tracks:
        examples = with_tracks(examples, folder)
        if bare := sum(not one.stretches for one in examples):
            output.warn(f"{bare} of {len(examples)} panoramas have no head_tracks/NAME.csv, and are not learnt from.")
    from pano_batch.saliency.training import fit

    try:
        with output.meter() as meter:

            def report(fold: int, epoch: fit.Epoch) -> None:
                scored = "" if epoch.validation_cc is None else f", validation CC {epoch.validation_cc:.3f}"
                prefix = f"fold {fold + 1}, " if folds else ""
                meter.say(f"{prefix}epoch {epoch.number}: loss {epoch.loss:.4f}{scored}")
                meter.update({"train": (fold * epochs + epoch.number, (folds or 1) * epochs, "epochs")})

            if folds is None:
                parts = fit.hold_out(examples, settings, share=_VALIDATION_SHARE if validation is None else validation)
                fit.train(*parts, target, settings, report=partial(report, 0))
            else:
                names = [one.name for one in examples]
                assigned = assign_folds(names, read_groups(folder, names), count=folds)
                fit.train_folds(examples, assigned, target, settings, overwrite=overwrite, report=report)
    except KeyboardInterrupt:
        output.warn("Interrupted. Run the same command again to go on from the last checkpoint.")
        raise typer.Exit(130) from None
    if folds is None:
        print(output.printable(f"The model is {target}. Use it with `pano-batch summarize --model`."))
    else:
        print(output.printable(f"The folds are in {target}. Score them with `pano-batch evaluate --model`."))

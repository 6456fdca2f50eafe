"""The commands for making and comparing saliency models."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pano_batch.cli import output
from pano_batch.cli.results import JsonOption
from pano_batch.errors import UsageError
from pano_batch.saliency.settings import Architecture, Augmentation, Dwelling, Training
from pano_batch.settings import Method, Selection

_Labelled = Annotated[Path, Argument(metavar="FOLDER", help="Holds images/NAME.jpg and maps/NAME.png.")]
_BALANCES = (0, 0.01, 0.03, 0.1, 0.4, 1)  # those that the paper tried


def evaluate(
    folder: _Labelled,
    models: Annotated[list[str] | None, Option("--model", metavar="NAME|PATH", help="Give it once for each.")] = None,
    regions: Annotated[bool, Option("--regions", help="Score each model's regions too.")] = False,
    balances: Annotated[
        list[float] | None, Option("--balance", metavar="0..1", help="Give it once for each to score.")
    ] = None,
    method: Annotated[Method, Option(help="How regions are chosen.")] = Selection.method,
    views: Annotated[
        Path | None, Option(metavar="CSV", help="Wanted views: image, yaw_deg, pitch_deg, hfov_deg, vfov_deg.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score saliency models, and their regions, against human attention."""
    from pano_batch.pictures import MAP_WIDTH_PX
    from pano_batch.saliency.evaluation import read_fixation_lists, score_maps
    from pano_batch.saliency.labelled import pictures_by_name, read_examples, read_preview
    from pano_batch.saliency.models import choose_model, load_model

    choices = [choose_model(name) for name in dict.fromkeys([*(models or ["default"]), "prior"])]
    images = pictures_by_name(folder / "images")
    has_maps = views is None or (folder / "maps").exists() or not images
    examples = read_examples(folder, map_width_px=MAP_WIDTH_PX) if has_maps else []
    pictures = [example.picture for example in examples] or [read_preview(path) for path in images.values()]
    fixations = read_fixation_lists(folder / "fixations")
    if scores_regions := bool(regions or views or balances):
        from pano_batch.regions.evaluation import Case, read_views, score_regions
        from pano_batch.regions.observation import Observation
        from pano_batch.saliency.perception import load_perceiver

        wanted = read_views(views, images) if views else {}
        contents = load_perceiver(choose_model("default")).shipped.predict_with_contents(pictures)[1]
    attention = [example.density for example in examples] if examples else [None for _ in images]

    map_scores, region_scores = {}, {}
    with output.meter() as meter:
        for done, choice in enumerate(choices):
            meter.update({"evaluate": (done, len(choices), "models")})
            maps = load_model(choice).predict(pictures)
            if examples:
                map_scores[choice.name] = score_maps(maps, examples, fixations)
            if scores_regions and (choice.name != "prior" or "prior" in (models or ())):
                frames = map(Observation, pictures, maps, contents, strict=True)
                cases = list(map(Case, frames, attention, [wanted.get(name, []) for name in images], strict=True))
                region_scores[choice.name] = score_regions(cases, Selection(method=method), balances or _BALANCES)
    if as_json:
        print(json.dumps({"panoramas": len(images), "maps": map_scores, "regions": region_scores}, indent=2))
        return
    print(f"{len(images)} panoramas, {len(fixations.keys() & images.keys())} with fixations")
    for heading, table in {
        "model": map_scores,
        **{f"regions of {name}": one for name, one in region_scores.items()},
    }.items():
        if table:
            print()
            output.print_table(table, heading=heading)


def gaze_map(
    tracks: Annotated[list[Path], Argument(metavar="CSV...", help="Columns viewer, time_s, yaw_deg and pitch_deg.")],
    target: Annotated[
        Path,
        Option("--output", "-o", metavar="PATH", help="A .png for one track, or a folder for maps/ and fixations/."),
    ] = Path(),
    max_speed: Annotated[float, Option(metavar="DEG/S", help="Faster samples are dropped.")] = Dwelling.max_speed_deg_s,
    skip: Annotated[float, Option(metavar="SECONDS", help="Dropped from each viewer's start.")] = Dwelling.skip_s,
    sigma: Annotated[float, Option(metavar="DEGREES", help="Of the blur on the sphere.")] = Dwelling.sigma_deg,
) -> None:
    """Turn head or eye tracks into saliency maps."""
    from pano_batch.outputs.owned import OwnedFolder
    from pano_batch.pictures import encode_map
    from pano_batch.saliency.gaze import fixation_map, fixations_csv, read_fixations
    from pano_batch.store.folder import Folder

    settings, is_file = (
        Dwelling(max_speed_deg_s=max_speed, skip_s=skip, sigma_deg=sigma),
        target.suffix.lower() == ".png",
    )
    if len({track.stem for track in tracks}) < len(tracks) or (is_file and len(tracks) > 1):
        raise UsageError("two tracks would have the same map: give them different names, and --output a folder")
    files, lines = {}, []
    owned = OwnedFolder(Folder(target.parent if is_file else target), "gaze")
    for track in tracks:
        fixations, name = read_fixations(track, settings), target.name if is_file else f"maps/{track.stem}.png"
        files[name] = encode_map(fixation_map(*fixations, sigma_deg=sigma))
        if not is_file:
            files[f"fixations/{track.stem}.csv"] = fixations_csv(*fixations)
        lines.append(f"{owned.folder}/{name}: {len(fixations[0]):,} dwelling samples")
    for name, data in files.items():
        owned.claim(name, data)
    for name, data in files.items():
        owned.write(name, data)
    for name in owned.earlier_names():  # the maps of other tracks
        owned.keep(name)
    owned.finish()
    print("\n".join(map(output.printable, lines)))


def train(
    folder: _Labelled,
    target: Annotated[Path, Option("--output", "-o", metavar="FILE", help="For --model.")] = Path("model.safetensors"),
    architecture: Annotated[Architecture, Option(help="default fine-tunes the shipped model.")] = Training.architecture,
    augmentation: Annotated[
        Augmentation, Option(help="How panoramas are turned on the sphere.")
    ] = Training.augmentation,
    epochs: Annotated[int, Option(metavar="N", help="Passes over the panoramas.")] = Training.epochs,
    batch_size: Annotated[int, Option(metavar="N", help="Panoramas a step.")] = Training.batch_size,
    learning_rate: Annotated[
        float | None, Option(metavar="RATE", help="By default one that suits the architecture.")
    ] = None,
    validation: Annotated[float, Option(metavar="SHARE", help="Of the panoramas, held out and scored.")] = 0.2,
    seed: Annotated[
        int, Option(metavar="N", help="For the split, the order, the turns and new weights.")
    ] = Training.seed,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")] = False,
) -> None:
    """Train a saliency model on your own panoramas and maps."""
    from pano_batch.pictures import MAP_WIDTH_PX
    from pano_batch.saliency.labelled import read_examples

    settings = Training(
        architecture=architecture,
        augmentation=augmentation,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
    )
    if target.is_dir() or (target.exists() and not overwrite):
        raise UsageError(f"{target} exists: give another file with --output, or --overwrite")
    examples = read_examples(folder, map_width_px=MAP_WIDTH_PX)
    from pano_batch.saliency.training import fit

    try:
        with output.meter() as meter:

            def report(epoch: fit.Epoch) -> None:
                scored = "" if epoch.validation_cc is None else f", validation CC {epoch.validation_cc:.3f}"
                meter.say(f"epoch {epoch.number}: loss {epoch.loss:.4f}{scored}")
                meter.update({"train": (epoch.number, epochs, "epochs")})

            fit.train(*fit.hold_out(examples, share=validation, seed=seed), target, settings, report=report)
    except KeyboardInterrupt:
        output.warn("Interrupted. Run the same command again to go on from the last checkpoint.")
        raise typer.Exit(130) from None
    print(output.printable(f"The model is {target}. Use it with `pano-batch summarize --model`."))

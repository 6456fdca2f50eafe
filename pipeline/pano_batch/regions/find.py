"""The regions of one frame, by either method."""

import numpy as np

from pano_batch.pictures import resize
from pano_batch.regions import footprints
from pano_batch.regions.composition import Composer, bounds_of
from pano_batch.regions.framing import framed_views
from pano_batch.regions.observation import Observation
from pano_batch.regions.paper import paper_views
from pano_batch.regions.stakes import find_stakes
from pano_batch.regions.targets import find_targets
from pano_batch.regions.worth import appraise
from pano_batch.settings import Selection
from pano_batch.sphere.geometry import pixel_masses, wrap_deg
from pano_batch.sphere.views import Region

_FILLER_WORTH = 0.09  # a view that is worth less shows nothing
_PLAIN_SHARE = 0.5  # but a plain landscape keeps those with this share of its best view's worth


def composer_of(frame: Observation, settings: Selection) -> Composer:
    stakes = find_stakes(frame)
    return Composer(stakes, find_targets(frame, stakes), bounds_of(settings))


def _within_limits(fov_deg: float, settings: Selection) -> float:
    """A tangent and back may add a last digit."""
    return min(fov_deg, settings.usual_fov_deg if fov_deg < settings.usual_fov_deg + 1e-6 else settings.near_fov_deg)


def find_regions(frame: Observation, settings: Selection) -> list[Region]:
    """The best first."""
    composer = composer_of(frame, settings)
    if settings.method == "paper":
        views, saliency = paper_views(frame.picture, frame.density, frame.covered, settings)
    else:
        views = framed_views(frame.picture, composer, settings)
        mass = pixel_masses(resize(frame.density, width=footprints.COLUMNS)).astype(np.float32)
        saliency = footprints.sums_inside(views, mass[None])[0]
    if not len(views):
        return []
    appraisal = appraise(views, frame, composer)
    if settings.method == "paper":
        order = np.argsort(-saliency, kind="stable")
    else:
        filler_worth = min(_FILLER_WORTH, _PLAIN_SHARE * appraisal.worth.max())
        order = np.argsort(-appraisal.worth, kind="stable")[: np.sum(appraisal.worth > filler_worth)]
    return [
        Region(
            yaw_deg=wrap_deg(yaw),
            pitch_deg=pitch,
            hfov_deg=_within_limits(hfov, settings),
            vfov_deg=_within_limits(vfov, settings),
            saliency=float(saliency[at]),
            subject=appraisal.subjects[at],
            worth=float(appraisal.worth[at]),
        )
        for at, (yaw, pitch, hfov, vfov) in zip(order, views[order].tolist(), strict=True)
    ]

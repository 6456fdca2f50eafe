"""Made-up head tracks."""

import numpy as np

HEADER = "viewer,time_s,yaw_deg,pitch_deg\n"


def track(stops, viewer=1):
    """One viewer, who dwells two seconds at each stop and takes one to reach the next."""
    times_s, keys_s = np.arange(0, 3 * len(stops) - 1, 0.02), np.add.outer(3 * np.arange(len(stops)), [0, 2]).ravel()
    yaws_deg, pitches_deg = (np.interp(times_s, keys_s, np.repeat(angles, 2)) for angles in np.transpose(stops))
    rows = (
        f"{viewer},{t:.2f},{(yaw + 180) % 360 - 180:.1f},{pitch:.1f}\n"
        for t, yaw, pitch in zip(times_s, yaws_deg, pitches_deg, strict=True)
    )
    return HEADER + "".join(rows)

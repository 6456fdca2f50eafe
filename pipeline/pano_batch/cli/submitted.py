"""Where a job from `pano-batch submit` begins, on the cluster."""

import sys

from pano_batch.cli.app import main
from pano_batch.cli.shipping import unpack
from pano_batch.errors import PanoError
from pano_batch.runtime.jobs import collect_letter
from pano_batch.scratch import scratch_folder

if __name__ == "__main__":
    try:
        letter = collect_letter(sys.argv[1])
    except PanoError as error:
        sys.exit(f"pano-batch: {error}")
    with scratch_folder() as links:
        main(unpack(letter, links))

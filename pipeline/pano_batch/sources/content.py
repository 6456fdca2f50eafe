"""Knowing a file by its content, without reading it all."""

import hashlib
from pathlib import Path

from pano_batch.sources.gathering import split_object
from pano_batch.store.folder import OBJECT_STORES

# In a compressed file an edit changes the size, or all that follows it. These few are for those that don't.
_BLOCKS, _BLOCK_BYTES = 16, 16 << 10


def content_key(location: str) -> str:
    """A digest of the size and of blocks from start to end, of a local file or an object. Raises OSError."""
    if location.startswith(OBJECT_STORES):
        bucket, key = split_object(location)
        opened = bucket.system.open_input_file(bucket.path(key))
    else:
        opened = Path(location).open("rb")  # noqa: SIM115
    with opened as file:
        size = file.seek(0, 2)
        digest = hashlib.sha256(str(size).encode())
        for block in range(_BLOCKS):
            file.seek(max(size - _BLOCK_BYTES, 0) * block // (_BLOCKS - 1))
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:32]

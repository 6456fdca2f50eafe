"""How our own processes manage memory: the command, and Ray's workers. A program that imports us is left alone."""

import gc
import os

_OBJECTS_A_COLLECTION = 50_000  # Python's 2,000 spend a fifth of a start on looking through what imports have made


def tune_process() -> None:
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    # Arrow's own allocator keeps what each reading thread has freed. It reads this when it is imported.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

"""Hide the progress bars that transformers prints while it loads or saves a model."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_hook_lock = threading.RLock()  # the hook is global, so overlapping blocks would restore it out of order


@contextmanager
def hide_progress_bars() -> Iterator[None]:
    """Only inside the block, so that the caller's own use of transformers keeps its bars."""
    from transformers.utils.logging import EmptyTqdm, set_tqdm_hook

    with _hook_lock:
        previous_hook = set_tqdm_hook(lambda factory, arguments, options: EmptyTqdm(*arguments, **options))
        try:
            yield
        finally:
            set_tqdm_hook(previous_hook)

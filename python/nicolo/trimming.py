"""The timer that frees the memory of contexts that have become idle.

Its thread exists only while some library has a large context.
"""

import os
import threading
import time
import weakref

from nicolo._native import Library

INTERVAL_SECONDS = 1.0

_libraries: weakref.WeakSet[Library] = weakref.WeakSet()
# It is reentrant because garbage collection may start a run on a thread that holds it.
_lock = threading.RLock()
_is_timer_running = False


def schedule_trim(library: Library) -> None:
    """Called by a run that leaves a large context."""
    global _is_timer_running
    with _lock:
        library.is_trim_scheduled = True
        _libraries.add(library)
        if not _is_timer_running:
            _is_timer_running = True
            try:
                threading.Thread(target=_run_timer, name="nicolo-trim", daemon=True).start()
            except RuntimeError:  # The process has reached its thread limit, or is exiting.
                _is_timer_running = False


def _run_timer() -> None:
    while True:
        time.sleep(INTERVAL_SECONDS)
        if not _trim_libraries():
            return


def _trim_libraries() -> bool:
    """Returns whether the timer must continue."""
    global _is_timer_running
    with _lock:
        for library in list(_libraries):
            library.is_trim_scheduled = False  # A run that ends from here on schedules it again.
            if library.trim_idle_contexts():
                library.is_trim_scheduled = True
            else:
                _libraries.discard(library)
        _is_timer_running = bool(_libraries)
        return _is_timer_running


def _reset_after_fork() -> None:
    global _lock, _is_timer_running
    _lock, _is_timer_running = threading.RLock(), False
    while _libraries:
        _libraries.pop().is_trim_scheduled = False


os.register_at_fork(after_in_child=_reset_after_fork)

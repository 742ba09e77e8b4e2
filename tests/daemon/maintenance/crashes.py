"""Stops a piece of work dead at each of its renames and deletions in turn."""

import os
import shutil
from itertools import count


def each_crash(folder, work):
    """Yields with the folder as each crash would leave it, and last as the work does."""
    pristine = shutil.copytree(folder, folder.with_name("pristine"))
    for steps in count():
        shutil.rmtree(folder)
        shutil.copytree(pristine, folder)
        if not (child := os.fork()):
            _die_after(steps, work)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        yield
        if status == 0:
            return


def _die_after(steps, work):
    left = iter(range(steps))

    def mortal(call):
        return lambda *args, **more: (
            os._exit(9) if next(left, None) is None else call(*args, **more)
        )

    try:
        os.rename, os.replace, os.unlink = map(mortal, (os.rename, os.replace, os.unlink))
        work()
        os._exit(0)
    finally:
        os._exit(1)

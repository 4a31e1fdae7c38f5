"""The one event loop on which a process runs its `async` handlers, so that they can share clients and pools."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Coroutine
from typing import Any


class _Shared:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_keep_running, args=[self._loop], name="fairfeed-loop", daemon=True).start()
            return self._loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    while not loop.is_closed():
        with contextlib.suppress(SystemExit, KeyboardInterrupt):  # one that a task raises comes out here too
            loop.run_forever()


_shared = _Shared()
os.register_at_fork(after_in_child=_shared.forget)


async def _until_stopped(work: Coroutine[Any, Any, Any], stop: threading.Event) -> "asyncio.Task[Any]":
    task = asyncio.create_task(work)
    while not (await asyncio.wait([task], timeout=0.1))[0]:
        if stop.is_set():
            task.cancel()
            await asyncio.wait([task])
    return task


def run(work: Coroutine[Any, Any, Any], stop: threading.Event) -> Any:
    """Waits for the coroutine, which gets a copy of this thread's context, and is cancelled if `stop` is set."""
    return asyncio.run_coroutine_threadsafe(_until_stopped(work, stop), _shared.loop()).result().result()

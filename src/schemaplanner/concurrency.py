"""The bridge between callers, blocking or not, and the threads that work for them.

A call is written once, as a coroutine. For a blocking caller each wait blocks instead of suspending, so
`run_blocking_coroutine` needs no event loop. That also works inside a running loop.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from threading import Lock, Semaphore, Thread, current_thread
from typing import Any

import anyio.to_thread
from anyio.lowlevel import RunVar

from schemaplanner.errors import CallError, OutcomeUnknownError, UnavailableError


def run_blocking_coroutine[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Return the value of a `coroutine` that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        value: T = stop.value
        return value
    raise AssertionError("a blocking call was suspended")


class WorkerPool:
    """Runs CPU-bound functions off the event loop, `max_threads` at a time, since each competes for the GIL."""

    def __init__(self, max_threads: int) -> None:
        self._max_threads = max_threads
        self._limiter: RunVar[anyio.CapacityLimiter] = RunVar("limiter")
        self._semaphore = Semaphore(max_threads)  # A cancelled caller releases the limiter while its thread runs on.

    async def run[T](self, function: Callable[[], T], *, inline: bool = False) -> T:
        """Return `function()`. With `inline`, it runs on the caller's thread."""
        if inline:
            return function()

        def run_limited() -> T:
            with self._semaphore:
                return function()

        if (limiter := self._limiter.get(None)) is None:
            self._limiter.set(limiter := anyio.CapacityLimiter(self._max_threads))
        return await anyio.to_thread.run_sync(run_limited, abandon_on_cancel=True, limiter=limiter)


class BackgroundEventLoop:
    """An event loop on its own thread, started on first use."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: Thread | None = None
        self._stop_event = asyncio.Event()

    def submit[T](self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self._stop_event.is_set():
                coroutine.close()
                raise UnavailableError("the router is closed")
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread = Thread(target=self._run_loop, args=[self._loop], name="schemaplanner", daemon=True)
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    async def run[T](self, coroutine: Coroutine[Any, Any, T], blocking: bool) -> T:
        """Run `coroutine` on the loop. Cancelling or interrupting the caller cancels it."""
        if current_thread() is self._thread:
            if blocking:
                coroutine.close()
                raise CallError("call() would block the router's own event loop; await acall() here")
            return await coroutine
        future = self.submit(coroutine)
        try:
            return future.result() if blocking else await asyncio.wrap_future(future)
        except CancelledError, asyncio.CancelledError:
            if self._stop_event.is_set():
                raise OutcomeUnknownError("the router was closed during the call, whose outcome is unknown") from None
            raise
        finally:
            future.cancel()

    def close(self) -> None:
        """Cancel the remaining tasks, and join the thread."""
        if self._loop and self._thread and not self._stop_event.is_set():
            self._loop.call_soon_threadsafe(self._stop_event.set)
            self._thread.join()
        self._stop_event.set()

    def _run_loop(self, loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(self._stop_event.wait())

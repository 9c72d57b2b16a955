"""Keeps Python's thread free for Ctrl-C while a long call of the engine goes on."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.1


def start(work: Callable[[], T]) -> Future[T]:
    """Does the work on a thread of its own, which does not keep the interpreter from exiting."""
    future: Future[T] = Future()

    def fulfill() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001 - the waiting thread raises it
            future.set_exception(error.with_traceback(None))

    threading.Thread(target=fulfill, name="meniscus", daemon=True).start()
    return future


def finish(future: Future[T], poll: Callable[[], None] = lambda: None) -> T:
    """Waits for the result, and calls `poll` meanwhile. Windows interrupts no wait, so each is short."""
    while not wait([future], POLL_SECONDS).done:
        poll()
    poll()
    return future.result()


def interruptibly(work: Callable[[], T]) -> T:
    """The result of work that changes nothing. After Ctrl-C it goes on unseen, and its result is dropped."""
    return finish(start(work))

"""A call that may wait for Kafka, made so that the caller's thread need not."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def in_background(call: Callable[..., T], *arguments: Any) -> "Future[T]":
    """On a daemon thread, since an executor's would keep the process from ending during an outage."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(call(*arguments))
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer

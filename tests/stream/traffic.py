"""Seeded input for stream tests, as pairs of key and value."""

import random
import threading
import time

from blockboost_worker.demo import contacts


def inserts(count, seed=1):
    return [(contact["id"], contact) for contact, _ in contacts.stream(count, seed)]


def mixed(count, seed=1, flood=0):
    """Contacts with updates, resends, deletes and bad messages among them, and `flood` copies of one."""
    rng = random.Random(seed)
    records = [contact for _, contact in inserts(count, seed)]
    flooded = max(records[:50], key=lambda contact: sum(map(len, contact.values())))
    messages = []
    for row, contact in enumerate(records):
        messages.append((contact["id"], contact))
        earlier, draw = records[rng.randrange(row + 1)], rng.random()
        if draw < 0.06:
            messages.append((earlier["id"], earlier | {"city": rng.choice(records)["city"], "phone": ""}))
        elif draw < 0.09:
            messages.append((earlier["id"], earlier))
        elif draw < 0.13 and row > 200:
            messages.append((earlier["id"], None))
        elif draw < 0.14:
            messages.append((earlier["id"], b'{"id": "cut sho'))
        if rng.random() < flood / count:
            copy = f"copy-{rng.randrange(10 * flood)}"
            messages.append((copy, flooded | {"id": copy}))
    return messages


class Feed(threading.Thread):
    """Sends messages at a steady rate while a block runs, and what is left of them at its end."""

    def __init__(self, deployment, messages, rate, send_rest=True):
        super().__init__(daemon=True)
        self._deployment, self._messages, self._rate = deployment, messages, rate
        self._send_rest = send_rest
        self._done = threading.Event()
        self._failure = None
        self._sent = 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self.join()
        if self._failure:
            raise self._failure
        if self._send_rest:
            self._deployment.send(self._messages[self._sent :])

    def run(self):
        started = time.monotonic()
        try:
            while not self._done.wait(0.03):
                due = min(len(self._messages), int((time.monotonic() - started) * self._rate))
                if due > self._sent:
                    self._deployment.send(self._messages[self._sent : due])
                    self._sent = due
        except BaseException as failure:
            self._failure = failure

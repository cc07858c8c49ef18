"""The least that an exactly-once job can do: `bare_loop.py BOOTSTRAP INPUT OUTPUT` copies a topic."""

import sys

from confluent_kafka import Consumer, Producer

bootstrap, source, output = sys.argv[1:]
shared = {"bootstrap.servers": bootstrap, "retry.backoff.ms": 1, "log_level": 2}
reading = {"enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
consumer = Consumer(shared | reading | {"group.id": output})
producer = Producer(shared | {"transactional.id": output, "linger.ms": 1})
producer.init_transactions()
consumer.subscribe([source])

while True:
    if messages := consumer.consume(20_000, 0.005):
        producer.begin_transaction()
        for message in messages:
            producer.produce(output, message.value(), message.key())
        offsets = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        producer.commit_transaction()

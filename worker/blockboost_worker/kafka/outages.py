"""Tells an outage, which is waited out, from a refusal, which stops the process."""

from collections.abc import Callable
from typing import TypeVar

from confluent_kafka import KafkaError

from blockboost import BlockBoostError

T = TypeVar("T")

# Waiting cannot mend these. Every other error is taken for an outage and waited out.
_PERMANENT = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.POLICY_VIOLATION,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError._AUTHENTICATION,
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
    KafkaError._INVALID_ARG,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._UNSUPPORTED_FEATURE,
}


def refuse_if_permanent(error: KafkaError, doing: str) -> None:
    if error.code() in _PERMANENT:
        raise BlockBoostError(f"Kafka refused while {doing}: {error.str()}")


def retry(
    call: Callable[[], T], on_failure: Callable[[Exception, bool], None], pause: Callable[[float], None]
) -> T:
    """Repeat a call, ever more slowly, until it succeeds or `on_failure` or `pause` raises.

    `on_failure` gets each error, and whether the failures have lasted for more than a moment.
    """
    delay = 0.02
    while True:
        try:
            return call()
        except Exception as error:
            on_failure(error, delay > 1)
        pause(delay)
        delay = min(2 * delay, 2)

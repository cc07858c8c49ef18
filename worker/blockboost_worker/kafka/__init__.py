"""Talking to Kafka: clients, retries, reading, writing and transactions."""

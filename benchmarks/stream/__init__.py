"""Benchmarks on Apache Kafka, which they start on loopback as the tests do."""

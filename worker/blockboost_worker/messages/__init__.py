"""Kafka messages in any supported format, turned into records."""

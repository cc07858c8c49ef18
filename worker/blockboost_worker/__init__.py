"""The BlockBoost application: command line, settings, Kafka, state and metrics."""

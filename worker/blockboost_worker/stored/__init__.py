"""One module for each format that is kept in a topic. None of them talks to Kafka."""

"""Everything between Kafka and the index: topics, transactions, state, the journal and the loops."""

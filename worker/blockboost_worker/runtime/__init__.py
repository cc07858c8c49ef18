"""What a long-running process needs: its loop, health, logs, metrics and memory budget."""

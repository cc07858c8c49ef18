"""What `blockboost check` looks at."""

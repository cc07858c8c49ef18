"""Reading records from everyday files, and writing results to CSV."""

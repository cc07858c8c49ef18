"""Which records are dropped as duplicates: by default, only those whose values prove it."""

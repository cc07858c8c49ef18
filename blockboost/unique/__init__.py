"""Which records are dropped as duplicates: only those for which their values are the proof."""

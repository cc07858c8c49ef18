"""The multi-index-hashing index: live records, their substring tables, and the check against δ."""

"""From a caller's dicts and tables to `Records`: columns of text."""

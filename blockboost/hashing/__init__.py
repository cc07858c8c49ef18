"""From records to codes: one spelling per value, tokens, bits and substring keys."""

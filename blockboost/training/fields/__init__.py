"""What the fields are: their kinds, placeholders, token weights and views."""

"""Every setting of every command. Importing them is quick, so that `--help` is."""

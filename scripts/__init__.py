"""Makes the files that follow from the code. `python -m scripts.generate` writes them."""

"""Look-up without insert, over HTTP."""

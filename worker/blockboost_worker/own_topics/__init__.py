"""Reading and changing an application's own topics: checkpoints, layouts, models and state."""

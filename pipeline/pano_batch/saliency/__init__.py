"""Where people look: models, their training and their metrics."""

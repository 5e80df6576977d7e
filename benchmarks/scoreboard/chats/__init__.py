"""A conversation with a real agent in each framework. Only the model is scripted."""

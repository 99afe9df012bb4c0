"""From programs and scenes to results: the choice of engine, batching, the loss and answers."""

"""From text or Python expressions to checked programs."""

"""Scene records, which every format's scenes become, to arrays and back."""

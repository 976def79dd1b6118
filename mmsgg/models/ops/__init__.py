"""Drop-in forms of torch operations that are faster, or that take the odd batches of this field."""

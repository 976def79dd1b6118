"""The tables of the papers: their quoted figures, and running their rows."""

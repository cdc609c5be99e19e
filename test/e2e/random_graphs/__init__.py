"""Seeded random graphs, and a NumPy interpreter that says what they give."""

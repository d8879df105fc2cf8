"""Contact with obstacles and between faces: where it acts, its law, and its term."""

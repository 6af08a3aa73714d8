"""Reading a restriction, or a choice of terms, as the user wrote it."""

"""Small pieces that every layer uses: array types, argument checks, names, threads."""

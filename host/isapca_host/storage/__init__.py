"""What users keep: recordings and models, and how they are read back."""

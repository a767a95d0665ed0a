"""`python -m train`: one module per command. Each imports its implementation lazily."""

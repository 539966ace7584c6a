"""A saved model, and how it grades photographs. Imports none of the training stack."""

"""Labelled sets: public ones, label tables, folders per grade and generated ones."""

"""Backbones, fusions and heads, as pure functions over plain pytrees."""

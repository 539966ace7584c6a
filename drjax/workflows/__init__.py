"""Whole jobs. Each joins the packages below it and owns its files on disk."""

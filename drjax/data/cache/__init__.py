"""Each photograph's field crop, made once and kept on disk."""

"""One file per command: flags in, one call, a message out."""

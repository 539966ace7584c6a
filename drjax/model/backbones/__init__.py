"""The networks that turn a view into feature maps, a file each."""

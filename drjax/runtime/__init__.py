"""Devices, memory and the settings of a whole process."""

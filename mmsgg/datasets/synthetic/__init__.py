"""Scenes that mmsgg generates: the sample, and random ones for timing."""

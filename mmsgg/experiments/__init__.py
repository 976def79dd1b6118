"""The parts of ``mmsgg.apis.compare``: grids, runs, their workers, and tables."""

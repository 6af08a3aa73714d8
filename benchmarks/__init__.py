"""Scripts that measure speed and calibration. The tests run small versions of some."""

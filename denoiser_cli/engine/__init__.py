"""Running a network over an array of any size: tiling, device and precision."""

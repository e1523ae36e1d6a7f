"""Synthetic noise, each kind written once for `synth-noise`, `train` and `eval`."""

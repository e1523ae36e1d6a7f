"""Scoring denoised pictures against clean ones: metrics, stored results, the gate and the report."""

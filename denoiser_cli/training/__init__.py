"""Training: recipes, samples, the optimiser and the loop."""

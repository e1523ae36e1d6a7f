"""The networks, their registry and the checkpoint format. `registry` and `checkpoint` import no torch."""

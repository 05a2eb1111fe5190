"""How well `/detect` finds annotated events, and the operating point that suits them."""

"""Tables, as people save and type them."""

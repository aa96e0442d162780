"""How a request arrives. A door turns its traffic into a `Request`, and an outcome back."""

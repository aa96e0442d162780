"""The table of figures, the form in which they are stored, and the gates that hold them."""

"""Cases and labels, and the one reader of the tables that they come in."""

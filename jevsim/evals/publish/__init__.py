"""Publishing a result as a folder, and checking one that was published."""

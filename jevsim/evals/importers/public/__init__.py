"""Public datasets with labels, as cases."""

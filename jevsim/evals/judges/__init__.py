"""Who judges a rubric: state and questions in, probabilities out."""

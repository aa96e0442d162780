"""Other tools' files and public datasets, turned into ours."""

"""Reports as files. A page is a list of blocks, which HTML and Markdown each render."""

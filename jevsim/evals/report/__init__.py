"""The blocks that reports are made of, and their terminal, Markdown and HTML renderers."""

"""Terminal, Markdown and HTML views. They render and compute nothing."""

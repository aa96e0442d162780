"""Labelling queues: choosing which of a run's checks people should label, and collecting labels.

A queue is a labels file, in a table or JSON lines, that also holds the text a reviewer needs.

- The file: `queues` reads and writes it, through `sheets`. `passages` puts cases into its cells.
- `jevsim sample`: `sampling` adds a round of checks to a queue, and `rounds` chooses them.
- `jevsim label`: `app` serves the page, `review` holds the rules of what a reviewer may see and
  do, and `store` keeps their work in step with the file. `dealing` gives each tab a check of its
  own, `verdicts` reads the judge's, and `profile` remembers the page's address and the reviewer.
- `jevsim label --merge`: `merging` takes in what was done in copies of the queue.
"""

---
topics:
  "**.a": &fast {priority: high, buffer: 1MiB}
  '*.b.**': *fast
  c: {<<: [*fast], lifespan: 1s}  # A comment.
...

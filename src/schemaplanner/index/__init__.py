"""The exact candidate index: postings, top-k and updates. It holds no rule or weight of its own."""

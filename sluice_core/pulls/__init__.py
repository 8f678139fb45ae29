"""Pull requests: which are submissions, what they wait for, and what must be done on the forge.

A step enters by `talker`. For each `reading` of a pull request, `intake` changes the queue by its `requests`,
`stops` and `stacks`, and `judging` holds it by its `gates`, `reviews`, `offers` and `dependencies`. `undos` does both
for one that has landed. Either `answers` what it does not carry out. `tasks` and `showing` then say what to change on
the forge, and `interests` what to read next.
"""

"""Pull requests: which are submissions, what they wait for, and what must be done on the forge.

A step enters by `talker`. For each `reading` of a pull request, `intake` changes the queue, by its `requests`, `gates`
and `stacks`. `tasks` then says what to change on the forge, such as the `comment`, and `interests` what to read next.
"""

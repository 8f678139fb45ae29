"""A deterministic simulator: the real round, core and codec in a world that is made from one seed.

loop      simulated time, and actors that take turns
setup     the size and pace of a world, and which faults it has
settings  the keys of the policy and of a host's config;  pairs: which have met;  abilities: what a host's come to
project   the repository's content;  policies: writing and reading them;  suite: what a check really says
origin    the remote's refs;  link: one client's way to them;  host: a machine with a peer on it
users     what people and agents can do;  actions: what they choose to do;  faults: what goes wrong
audit     the promises, with gate: approvals and secrets;  work: whose work the branch has;  freezes: when it landed
heads     which heads the remote holds;  waits: what an outcome may wait for, and who is given an estimate
naming    what may be named as a cause, by the evidence in runs;  shortcuts: what `paths` and shards let through
story     the trace, and the paths that were reached
world     all of it together
"""

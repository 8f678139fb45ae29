"""Drawn histories on real git, which test that a submission lands its own work, all of it, and nobody else's.

`stage` is sluice at work, `oracle` says what must happen, `history` acts as the users and compares the two, and
`machine` draws what the users do.
"""

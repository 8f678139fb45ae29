"""With the policy that `init` writes, a real daemon gives each change the verdict of the project's plain command.

A change that the guard on tests stops is sent again with a reason, and must then get that verdict.
"""

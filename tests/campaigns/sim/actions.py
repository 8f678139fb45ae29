"""What people and agents choose to do on a branch, by name."""

from sluice_core import commands

_HALF_A_DAY_S = 43_200


def _change(world):
    return world.rng.choice(world.setup.changes)


def _head(users, id):
    return users.audit.offers[id].head


def _cut_before_the_undo(world, users):
    undos = [mark.before for mark in users.audit.marks if mark.undoes]
    users.submit(cut_from=world.rng.choice(undos) if undos else None)


def _soon(world, call):
    world.in_flight(world.rng.random() ** 2 * 2 * world.setup.pace.poll_s, call)


def _replace_under_a_stack(world, users):
    base = users.submit()
    users.submit(on=base)
    _soon(world, lambda: users.submit(replaces=[base]))


def _build_on_a_withdrawn_head(**how):
    def act(world, users):
        base = users.submit(source=f"clone:{len(users.ids)}")
        users.do(commands.Withdraw(id=base, at=world.time()))
        options = {name: value(users, base) for name, value in how.items()}
        _soon(world, lambda: users.submit(on=base, **options))

    return act


def _withdraw_a_rejected_head(world, users):
    id = users.submit(after=["nosuchid"])
    _soon(world, lambda: _soon(world, lambda: users.do(commands.Withdraw(id=id, at=world.time()))))


def _submit_to_every_branch(world, users):
    head = world.project.change(world.project.root, _change(world))
    for branch in world.origin.branches.values():
        branch.users.submit("shared", head=head)


def _push_to_a_source_again(*, on_top):
    def act(world, users):
        name = users.pick_source()
        _soon(world, lambda: users.push_source(name, _change(world), on_top=on_top))

    return act


def _delete_a_source(world, users):
    name = users.pick_source()
    _soon(world, lambda: users.delete_source(name))


# These need something to have landed, so they come after the storm, one by one, while its faults go on.
REGRETS = {
    "undo": lambda world, users: users.undo(users.pick_that_is("landed")),
    "undo with its dependents": lambda world, users: users.undo(users.pick_that_is("landed"), cascade=True),
    "undo the last few": lambda world, users: users.undo(last=world.rng.randint(1, 3), cascade=True),
    "undo an undo": lambda world, users: users.undo(users.pick_that_is("landed", undo=True), cascade=True),
    "fix an undone head": lambda world, users: users.submit(_change(world), on=users.pick_that_is("undone")),
    "submit an undone head again": lambda world, users: users.submit(
        "twin", head=_head(users, users.pick_that_is("undone"))
    ),
    "submit a head cut before the undo": _cut_before_the_undo,
}

COMMANDS = {
    "withdraw": lambda world, users: users.do(commands.Withdraw(id=users.pick(), at=world.time())),
    "withdraw a rejected head": _withdraw_a_rejected_head,
    "withdraw by a fast clock": lambda world, users: users.do(
        commands.Withdraw(id=users.pick(), at=world.time() + _HALF_A_DAY_S), skew_s=_HALF_A_DAY_S
    ),
    "replace": lambda world, users: users.submit(_change(world), replaces=[users.pick()]),
    "amend": lambda world, users: users.submit(_change(world), on=(old := users.pick()), replaces=[old]),
    "stack": lambda world, users: users.submit(_change(world), on=users.pick()),
    "replace a head under a stack": _replace_under_a_stack,
    "build on a withdrawn head": _build_on_a_withdrawn_head(),
    "bring a withdrawn branch back": _build_on_a_withdrawn_head(source=lambda users, id: users.audit.offers[id].source),
    "submit after": lambda world, users: users.submit(_change(world), after=[users.pick()]),
    "submit after an unknown id": lambda world, users: users.submit(after=["nosuchid"]),
    "submit a head twice": lambda world, users: users.submit("twin", head=_head(users, users.pick())),
    "submit a failed head again": lambda world, users: users.submit(
        "twin", head=_head(users, users.pick_that_is("failed"))
    ),
    "submit a bare head": lambda world, users: users.submit(_change(world), bare=True),
    "submit with priority": lambda world, users: users.submit(_change(world), priority=world.rng.choice((-1, 5))),
    "submit a head to every branch": _submit_to_every_branch,
    "push to a source branch": lambda world, users: users.push_source(None, _change(world)),
    "add to a source branch": _push_to_a_source_again(on_top=True),
    "rewrite a source branch": _push_to_a_source_again(on_top=False),
    "delete a source branch": _delete_a_source,
    "reorder": lambda world, users: users.do(commands.Reorder(id=users.pick(), after=(users.pick(),))),
    "raise priority": lambda world, users: users.do(commands.Reorder(id=users.pick(), priority=9)),
    "pause": lambda world, users: users.do(commands.PauseBranch()),
    "pause and allow": lambda world, users: users.do(commands.PauseBranch(allow=(users.pick(),))),
    "resume": lambda world, users: users.do(commands.Resume(at=world.time())),
    "recheck": lambda world, users: users.do(commands.Recheck()),
    "lift a hold": lambda world, users: users.lift_hold(),
    **REGRETS,
}

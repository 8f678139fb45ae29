"""What the audit holds sluice to: the eight promises by their numbers, and the rules by their names."""

PROMISES = {
    1: "tested as it lands",
    2: "forward only",
    3: "nothing lost, nothing twice",
    4: "outcomes are true",
    5: "blame needs evidence",
    6: "one writer per version",
    7: "the records are enough",
    8: "it ends",
    "own work": "a submission lands its own work and nobody else's",
    "approval": "nothing unapproved is run or landed",
    "environment": "a check sees only what it was given",
    "evidence": "what is named has failed, then passed without it, then failed again, in the runner's order",
    "audit": "what was skipped or split is later run plainly, and the landing that broke it is named",
    "kept heads": "the remote holds a rejected head, until it is withdrawn",
    "lost tests": "under the guard, what loses tests lands only with a reason, and any approval that is asked",
    "repairs": "a repair runs only when it may, and only so often, and nobody answers for its work",
    "freeze": "nothing lands in a freeze",
    "given": "submitted code runs only as the tip or an approval defines, and secrets go only where a host says",
    "estimate": "a submission that awaits a person has no estimate",
    "forge": "a pull request is run, landed and shown as its forge's users were promised",
}


class Broken(AssertionError):
    def __init__(self, promise, how):
        name = f"promise {promise}" if isinstance(promise, int) else f"the rule of {promise}"
        super().__init__(f"{name} ({PROMISES[promise]}) is broken: {how}")
        self.promise = promise


def require(holds, promise, how):
    if not holds:
        raise Broken(promise, how)

"""What a pull request is told of lost tests, and the reason in its body."""

from tests.core.guard.suite import POLICY
from tests.core.pulls.forge import Forge


def test_the_author_is_told_and_a_reason_in_the_body_lets_it_land():
    forge = Forge(checks=POLICY, files={"t/a": "good", "t/b": "good"})
    pull = forge.open("drops", files={"t/b": None}, body="Tidy\n\n<!--\nDrops-Tests: say why\n-->").label()
    forge.run()
    assert pull.states == "failed"
    assert "It loses 1 test that passed without it: `test in t/b` (removed)." in pull.notices[-1]
    assert "Mend the code" in pull.notices[-1]

    pull.change(body="Tidy\r\n\r\nDrops-Tests: @all agreed\r\n")
    pull.label()
    forge.run()
    assert (pull.states, pull.submission.drops_tests) == ("failed landed", "@all agreed")
    assert "(removed). Its reason: `@all` agreed" in pull.comment

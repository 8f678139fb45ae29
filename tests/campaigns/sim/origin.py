"""The remote: refs that change one at a time, each by lease. Every change is shown to the audit."""

from sluice_core.base.names import DEFAULT_PREFIX, records_name, submission_ref
from sluice_core.model.kept import Kept
from sluiced.git.protocol import Lost, Refused, Won
from sluiced.records.protocol import Stored
from tests.campaigns.sim.audit import Audit
from tests.campaigns.sim.users import Users


class Origin:
    def __init__(self, world):
        self._world = world
        self.branches = {}  # Those that have a queue.
        self.topics = {}  # The tips of other branches, such as those of pull requests.
        self.cards = {}
        self.logs = {}
        self.has_missed_a_list = False  # Whether a peer has asked for a piece of one, and found none.
        self.kept = None, Kept()  # Its version, and the heads.

    def add_branch(self, name, tip):
        self.branches[name] = Branch(self._world, name, tip)
        return self.branches[name]

    def by_records_name(self, name):
        return next(branch for branch in self.branches.values() if records_name(branch.name) == name)

    def by_ref(self, ref):
        return next(branch for branch in self.branches.values() if ref.startswith(branch.folders))

    def repair_refs(self):
        return {ref: commit for branch in self.branches.values() for ref, commit in branch.repair_refs.items()}

    def swap_kept(self, version, kept):
        if self.kept[0] != version:
            return Lost()
        self.kept = self._world.new_name("kept"), kept
        for branch in self.branches.values():
            branch.audit.heads.judge()
        return Won(self.kept[0])

    def swap_card(self, old, card):
        if self.cards.get(card.host) is not old:
            return Lost()
        self.cards[card.host] = card
        return Won("")

    def swap_topic(self, who, name, old, new):
        if self.topics.get(name) not in (old, new):
            return Lost()
        self.topics = {other: tip for other, tip in (self.topics | {name: new}).items() if tip}
        self._world.say(who, f"moves {name} to {new[:7]}" if new else f"deletes {name}")
        self._world.forge.sync()
        return Won(new or "")

    def keep_log(self, host, run, log):
        self.logs[host, run] = log
        return Won("")

    def read_log(self, host, name):
        self.has_missed_a_list |= (host, name) not in self.logs
        return self.logs.get((host, name))

    def lose_sluices_refs(self):
        self.cards, self.logs, self.kept = {}, {}, (None, Kept())
        for branch in self.branches.values():
            branch.records, branch.carried, branch.pins, branch.repair_refs = None, None, {}, {}
            branch.audit.records_lost(None)


class Branch:
    """One branch with its queue's refs, its users and its audit."""

    def __init__(self, world, name, tip):
        self._world, self.name, self.tip = world, name, tip
        self.records = None
        self.carried = None  # The intent's commit, as the records' second parent.
        self.pins = {}
        self.repair_refs = {}
        self.refuses_repair_refs = False
        self.folders = self.ref_of(""), self.repair_ref_of("")
        self.sources = {}  # The branches that its `submit_from` covers.
        self.protected = False  # A rule refuses sluice's pushes to the branch.
        self.protected_file = None  # Or only those that add this file: its path, and the remote's words.
        self.kept_out = set()  # The files that a push has been refused for.
        self._versions = []
        self.audit = Audit(world, self)
        self.users = Users(world, self)

    def ref_of(self, id):
        return submission_ref(DEFAULT_PREFIX, self.name, id)

    def repair_ref_of(self, run):
        return f"{DEFAULT_PREFIX}/repairs/{records_name(self.name)}/{run}"

    def move(self, who, old, new):
        if self.tip == new:  # Git does not check the lease of a ref that has the value already.
            return Won(new)
        if self.tip != old:
            return Lost()
        if self.protected:
            return Refused("protected branch")
        path, words = self.protected_file or ("", "")
        if self._world.project.git.files(new).get(path) != self._world.project.git.files(old).get(path):
            self.kept_out.add(path)
            return Refused(words)
        self.tip = new
        self.audit.sluice_moved(who, old, new)
        if self._world.forge:
            self._world.forge.sync()
        return Won(new)

    def force(self, new):
        """Someone else's push, which no rule or lease stops."""
        old, self.tip = self.tip, new
        self.audit.other_moved(old, new)

    def write(self, writer, version, files, change):
        """The refs that ride along are deleted whether or not the records are written: no push is atomic."""
        written = Lost()
        if version == (self.records.version if self.records else None):
            files = {path: data for path, data in {**files, **change.files}.items() if data is not None}
            self.records, self.carried = Stored(f"v{len(self._versions)}", files), change.carry
            self._versions.append((self.records, self.carried))
            self.audit.written(writer, self.records)
            written = Won(self.records.version)
        self.swap_pins(writer.name, {ref: (pin, None) for ref, pin in change.delete.items()})
        return written

    def swap_pins(self, who, updates):
        written = Won("")
        for ref, (old, new) in updates.items():
            refs = self.repair_refs if ref.startswith(self.repair_ref_of("")) else self.pins
            if refs.get(ref) == new:
                continue
            if refs.get(ref) != old:
                written = Lost()
            elif refs is self.repair_refs and self.refuses_repair_refs:
                written = Refused("a rule says no")
            elif new:
                refs[ref] = new
                self._world.say(who, f"pushes {ref}")
            else:
                del refs[ref]
                self._world.say(who, f"deletes {ref}")
                self.audit.ref_deleted(ref)
        return written

    def put_records_back(self, steps):
        if len(self._versions) > steps:
            self.records, self.carried = self._versions[-1 - steps]
            self.audit.records_lost(self.records)

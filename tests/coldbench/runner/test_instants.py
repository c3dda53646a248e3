"""A running machine is judged over many instants. Here a toy shows its data only at some."""

import random
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import coldbench
from coldbench.attacks.base import ATTACKS, Ability
from coldbench.attacks.cold_boot import ColdBoot
from coldbench.defences.base import DEFENCES, Claim
from coldbench.emu.memory import Memory, Range
from coldbench.emu.mirror import Mirror
from coldbench.errors import BrokenError
from coldbench.records.rates import in_words, interval
from coldbench.records.text import describe
from coldbench.secrets import STANDARD
from coldbench.sweeps.sweep import everything
from coldbench.testing import assert_claims_hold, assert_protected

DATA = slice(0x1000, 0x1020)
EDGE = slice(0x5000 - 16, 0x5000 + 16)


@pytest.fixture
def flicker(toys, toy_classes, register, monkeypatch):
    """Runs a toy that calls `change(victim, instant)` before each instant, counted from 0."""

    def run(change, attack="cold-boot", expected="protected", **options):
        class Flickering(toy_classes["victim"]):
            instant = 0

            def chips(self):
                self.ram[DATA] = bytes(32)
                change(self, self.instant)
                self.instant += 1
                return super().chips()

        class Flicker(toy_classes["off"]):
            states, victim_type = ("awake", "asleep"), Flickering

            def claims(self, scenario, attack):
                return [Claim("data", expected)]

        monkeypatch.setitem(globals(), "Flicker", Flicker)
        register(DEFENCES, "flicker", f"{__name__}:Flicker")
        return coldbench.run("flicker", attack, seed=1, **options)

    return run


def shown_at(*instants, place=DATA, image="ram"):
    def change(victim, instant):
        getattr(victim, image)[place] = victim.data if instant in instants else bytes(32)

    return change


def counts(run):
    secret = run.secret("data")
    assert secret.instants >= 100
    return secret.verdict, secret.instants_leaked


@pytest.mark.parametrize("where", [{}, {"image": "video"}, {"place": EDGE}])
def test_one_instant_that_leaks_is_a_leak(flicker, where):
    run = flicker(shown_at(41, **where))
    assert (run.exit_status, counts(run)) == (1, ("leaked", 1))
    place = run.secret("data").places[0]
    assert (place.image, place.address) == (
        where.get("image", "ram"),
        where.get("place", DATA).start,
    )
    assert "The places are those of an earlier instant" in describe(run)


def test_a_copy_counts_for_as_long_as_it_lies_there_whatever_changes_around_it(flicker):
    def change(victim, instant):
        shown_at(*range(20, 50), place=EDGE)(victim, instant)
        victim.ram[0x3000 + 0x1000 * (instant % 4) + 100] = instant % 256

    assert counts(flicker(change)) == ("leaked", 30)


def test_no_leak_is_given_with_its_bound_and_its_reach(flicker):
    run = flicker(shown_at())
    assert_protected(run)
    assert counts(run) == ("protected", 0)
    assert "under 3% of the time" in describe(run)
    assert "against an attacker at the machine who only reads RAM." in describe(run)


class Once(ColdBoot):
    """Strikes once, and destroys the third page of RAM."""

    disturbs = True

    def capture(self, target):
        target.ram[0x2000:0x3000] = bytes(0x1000)
        return replace(super().capture(target), overwritten=(Range(0x2000, 0x3000),))


def test_an_attack_that_strikes_once_waits_for_an_instant_that_leaks(flicker, register):
    register(ATTACKS, "once", f"{__name__}:Once")
    run = flicker(shown_at(*range(5, 10_000, 25)), "once", out="out", keep_images=True)
    assert counts(run)[0] == "leaked"
    assert bytes.fromhex(run.secret("data").hex) in Path("out", run.images[0]).read_bytes()


IN_THE_WAY = slice(0x2000, 0x2020)


@pytest.mark.parametrize(("state", "instants"), [("awake", 100), ("asleep", 1)])
def test_a_copy_that_the_attack_happens_to_overwrite_is_a_leak(flicker, register, state, instants):
    register(ATTACKS, "once", f"{__name__}:Once")
    run = flicker(shown_at(*range(100), place=IN_THE_WAY), "once", state=state)
    secret = run.secret("data")
    assert (run.exit_status, secret.verdict) == (1, "leaked")
    assert secret.instants == secret.instants_leaked == instants
    assert secret.places[0].address == IN_THE_WAY.start
    assert "The attack itself overwrote every copy of data" in describe(run)


class Fenced(Once):
    def reaches(self, target, address):
        return address != IN_THE_WAY.start


def test_what_the_attack_could_not_reach_is_no_leak(flicker, register):
    register(ATTACKS, "fenced", f"{__name__}:Fenced")
    assert counts(flicker(shown_at(7, place=IN_THE_WAY), "fenced")) == ("protected", 0)


def test_no_promise_fails_neither_a_run_nor_a_replay(flicker):
    shown = [7]
    run = flicker(lambda v, i: shown_at(*shown)(v, i), expected="no promise", out="first")
    assert counts(run) == ("leaked", 1)
    assert_claims_hold(run)
    with pytest.raises(AssertionError, match=r"instants: 1 of \d+"):
        assert_protected(run)
    shown.clear()
    again = coldbench.replay("first")
    assert (counts(again), again.status, again.same_verdicts) == (
        ("protected", 0),
        "expected",
        True,
    )


def test_work_that_fails_makes_the_run_invalid(toys, toy_classes, monkeypatch):
    def work(self, *, heavy):
        raise BrokenError(f"heavy is {heavy}")

    monkeypatch.setattr(toy_classes["victim"], "work", work)
    runs = {
        work: coldbench.run("none", "cold-boot", state="awake", settings={"work": work}).reasons
        for work in ("idle", "heavy")
    }
    assert runs == {"idle": [], "heavy": ["defended: capturing: heavy is True"]}


def test_only_hypercrypts_resting_secrets_have_no_promise_and_the_known_breaks_are_run():
    plans = everything().plans
    free = {
        (p.scenario.defence, p.scenario.state, c.name)
        for p in plans
        for c in p.claims
        if c.expected == "no promise"
    }
    resting = {"awake": ("password", "file-data"), "s2idle": STANDARD}
    assert free == {("hypercrypt", state, name) for state in resting for name in resting[state]}
    stronger = Ability.PATCH_CODE | Ability.READ_DECRYPTED
    assert {"tresor", "vbe"} <= {p.scenario.defence for p in plans if p.attack.can & stronger}


def test_a_mirror_names_exactly_the_pages_that_changed():
    rng, pages = random.Random(1), 300
    with (
        closing(Memory("ram", (Range(0, pages << 12),))) as memory,
        closing(Mirror(memory)) as mirror,
    ):
        memory.write(0, bytes(pages << 12))
        assert mirror.update() == ()
        for value in range(1, 20):
            written = set(rng.sample(range(pages), 5))
            for page in written:
                memory.write((page << 12) + rng.randrange(4096), bytes([value]))
            changed = {p for start, end in mirror.update() for p in range(start >> 12, end >> 12)}
            assert changed == written


def test_a_mirror_sees_the_first_write_to_any_page_and_its_wiping():
    pages = 203  # No multiple of the mirror's blocks.
    with (
        closing(Memory("ram", (Range(0, pages << 12),))) as memory,
        closing(Mirror(memory)) as mirror,
    ):
        for page in random.Random(2).sample(range(pages), pages):
            memory.write(page << 12, b"\0")
            assert mirror.update() == ()
            memory.write((page << 12) + 4095, b"x")
            assert mirror.update() == (Range(page << 12, page + 1 << 12),)
        memory.clear()
        assert mirror.update() == (Range(0, pages << 12),)


@pytest.mark.parametrize(
    ("hits", "trials", "low", "high"),
    [(0, 100, 0, 1 - 0.05**0.01), (5, 5, 0.05**0.2, 1), (1, 2, 1 - 0.975**0.5, 0.975**0.5)],
)
def test_the_interval_is_exact_where_it_has_a_closed_form(hits, trials, low, high):
    assert interval(hits, trials) == pytest.approx((low, high), abs=1e-5)
    assert in_words(5, 100) == "5 of 100: 1% to 12% of the time"

"""Migrate a project with the help of runs. This executes the project's code, in scratch copies, and writes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cudamigrate.plan import Plan
from cudamigrate.project import Project
from cudamigrate.repair import findings
from cudamigrate.repair.attempts import Attempt, Emulation, fingerprint
from cudamigrate.repair.diagnosis import Diagnosis
from cudamigrate.repair.drafting import Drafter
from cudamigrate.repair.evidence import RECORDER, Evidence
from cudamigrate.repair.loop import Loop
from cudamigrate.repair.repairs import Lesson, Repair
from cudamigrate.repair.syntax import Code
from cudamigrate.verification.runner import Job
from cudamigrate.verification.trial import ended_alike
from cudamigrate.verify import Verdict, Verifier


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    """What verified or, if nothing did, the best that was found, with a finding for each fault."""
    verdicts: tuple[Verdict, ...]
    """One for each command."""

    @property
    def exit_status(self) -> int:
        statuses = {verdict.exit_status for verdict in self.verdicts}
        return 1 if 1 in statuses else max(statuses)

    @property
    def is_verified(self) -> bool:
        return self.exit_status == 0


class Migration:
    """There is one verifier for each of the project's commands."""

    def __init__(
        self, project: Project, verifiers: Sequence[Verifier], progress: Callable[[str], None] | None = None
    ) -> None:
        self._project, self._verifiers = project, verifiers
        self._progress = progress or (lambda message: None)
        self._code = Code({source.name: source for source in project.sources})
        self._evidence = Evidence()
        self._verdicts: dict[object, tuple[Verdict, ...]] = {}

    def verify(self, plan: Plan) -> Outcome:
        key = fingerprint(plan)
        if key not in self._verdicts:
            self._verdicts[key] = tuple(verifier.verify(plan.render()) for verifier in self._verifiers)
        return Outcome(plan, self._verdicts[key])

    def run(self) -> Outcome:
        """Raises `UsageError`."""
        jobs = [self._record(verifier) for verifier in self._verifiers]
        static = self._project.plan()
        undisturbed = [self._gather(verifier, job) for verifier, job in zip(self._verifiers, jobs, strict=True)]
        if any(verifier.baseline().record.status is None for verifier in self._verifiers):
            return self.verify(static)  # Every further run would take the whole time-out too.
        self._progress("planning with what the run showed")
        drafter = Drafter(self._project, static, self._code, self._evidence)
        emulation = Emulation(self._verifiers, self._code, follow_strays=all(undisturbed))
        loop = Loop(drafter, emulation, Diagnosis(self._code, self._evidence), self._code, self._progress)
        informed = loop.plan()
        are_alike = len({fingerprint(plan) for plan in (static, informed, self._thrifty(loop, informed))}) == 1
        if are_alike and (outcome := self.verify(informed)).exit_status != 1:
            return self._finish(outcome, None)
        self._progress("running on the emulated GPU")
        emulation.start(informed)
        emulation.start(static)
        repaired = loop.repair(informed)
        thrifty = self._thrifty(loop, repaired.plan) if repaired.is_sound else repaired.plan
        outcome = self._choose([emulation.attempt(static), repaired, emulation.attempt(thrifty)])
        if outcome.exit_status == 1 and repaired.is_sound and self._evidence.shared:
            # Nothing faults, yet the values differ: a copy on the device does not see writes to an array.
            unshared = loop.assuming([Repair(Lesson.SHARES_MEMORY, site) for site in self._evidence.shared])
            second = self._choose([loop.repair(unshared)])
            return second if second.is_verified else outcome
        return outcome

    @staticmethod
    def _record(verifier: Verifier) -> Job:
        return verifier.start(verifier.original, "none", passes=(RECORDER,), ignore_moves=True)

    def _gather(self, verifier: Verifier, job: Job) -> bool:
        """Whether watching its expressions left the program undisturbed."""
        baseline = verifier.baseline()
        self._progress("recording what each expression holds")
        record = job.result()
        if record.status and not ended_alike(baseline.record, record):  # The baseline may have needed another budget.
            record = self._record(verifier).result()
        self._evidence.add(record)
        return ended_alike(baseline.record, record)

    def _thrifty(self, loop: Loop, plan: Plan) -> Plan:
        """The plan that keeps on the host what is handled element by element, and uploads each constant once."""
        repairs = [Repair(Lesson.STAYS_ON_HOST, site) for site in self._evidence.by_element]
        repairs += [Repair(Lesson.CONSTANT, site) for site in self._evidence.constants()]
        return loop.plan(repairs) if repairs else plan

    def _choose(self, attempts: list[Attempt]) -> Outcome:
        """Verify the sound plans, the best first. A plan must be better than those before it to be preferred."""
        ranked: list[Attempt] = []
        for attempt in (attempt for attempt in attempts if attempt.is_sound):
            ranked.insert(0 if ranked and attempt.beats(ranked[0]) else len(ranked), attempt)
        if not ranked:
            # A program may catch CUDA's error and have a way round it, so the verdict is still verify's to give.
            ranked = [min(attempts, key=lambda attempt: attempt.trouble)]
        for attempt in ranked:
            if (outcome := self.verify(attempt.plan)).is_verified:
                return self._finish(outcome, attempt)
        outcomes = [(self.verify(attempt.plan), attempt) for attempt in ranked]
        return self._finish(*min(outcomes, key=lambda pair: pair[0].exit_status == 1))

    def _finish(self, outcome: Outcome, attempt: Attempt | None) -> Outcome:
        if outcome.is_verified:
            return Outcome(findings.settled(outcome.plan, self._evidence), outcome.verdicts)
        plan = findings.with_faults(outcome.plan, self._evidence, attempt.faults if attempt else ())
        return Outcome(plan, outcome.verdicts)

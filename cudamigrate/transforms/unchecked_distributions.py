"""Spare a distribution on the GPU the checks of its arguments, each of which waits for the device."""

from cudamigrate.analysis.syntax import start_of
from cudamigrate.transforms.rule import Rule
from cudamigrate.transforms.work import Work

_HAS_CHOSEN = ("validate_args", "set_default_validate_args", "enable_validation", "pyro")


def run(work: Work) -> None:
    chances, done = work.view.chances, set()
    for file, node in sorted(chances.models_built, key=lambda place: start_of(place[1])):
        statement, editor = file.statement(node), work.editor(file)
        is_wanted = chances.checks_distributions(file) and not chances.program_says(file, *_HAS_CHOSEN)
        if file in done or not (is_wanted and chances.follows_availability(file) and editor.stands_alone(statement)):
            continue
        done.add(file)
        with work.change(file, node, "each check of a distribution's arguments waits for the device") as draft:
            switch = f"{draft.torch}.distributions.Distribution.set_default_validate_args(False)"
            draft.edits += editor.before(statement, f"if {draft.is_available()}:", editor.indent_unit + switch, order=2)


RULE = Rule(
    name="unchecked-distributions",
    summary="Turn off the checks of `torch.distributions` on the GPU.",
    explanation="""\
A distribution checks its parameters when it is made, and a value when it is asked for its probability. On a GPU each
check waits for the device. The rule turns them off where there is a GPU. A NaN then goes on as it does in any other
operation, and raises no `ValueError`. On a CPU the checks stay.

The rule holds back if the program says anything about these checks, if it makes a distribution inside `try`, and if it
chooses its device with a switch.
""",
    before="""\
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
policy = torch.nn.Linear(4, 2).to(device)
for state in torch.ones(3, 4, device=device):
    choice = torch.distributions.Categorical(logits=policy(state))
    choice.log_prob(choice.sample()).backward()
""",
    after="""\
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
if torch.cuda.is_available():
    torch.distributions.Distribution.set_default_validate_args(False)
policy = torch.nn.Linear(4, 2).to(device)
for state in torch.ones(3, 4, device=device):
    choice = torch.distributions.Categorical(logits=policy(state))
    choice.log_prob(choice.sample()).backward()
""",
    run=run,
    on_by_default=False,
    switch="fast",
)

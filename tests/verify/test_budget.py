"""Long programs are cut short, at the same point in every run, and go on."""

import os
import sys
import textwrap

from .programs import DEVICE, both, edit, kinds, of_kind

HEAD = """\
import torch
model = torch.nn.Linear(2, 1)
def act(): return model(torch.ones(2))
def train(): act().sum().backward()
"""


def program(body):
    return HEAD + textwrap.dedent(body)


def test_the_code_after_fifty_million_steps_is_verified(judge):
    original, port = both("range(10)", "range(50_000_000)")
    verdict = judge(original, port)
    assert (verdict.reason, verdict.on_gpu.losses) == ("", 25)
    assert of_kind(verdict.unseen, "cut-loops").details == ("main.py:6: ended after 24 of 50,000,000 iterations",)
    assert judge(original + "guess.detach().numpy()", port + "guess.detach().numpy()").failures[0].location.line == 15


def test_a_port_that_rewrote_the_loop_is_cut_alike(judge):
    original, port = both("range(10)", "range(10**6)")
    verdict = judge(original, edit(port, "range(10**6)", "(step for step in range(10**6))"))
    assert (verdict.reason, verdict.on_gpu.losses) == ("", 24)


def test_the_budget_does_not_hide_a_shorter_training(judge):
    original, port = both("range(10)", "range(2000)", "step {step} ", "")
    assert "would run 1,000 times instead of 2,000" in judge(original, edit(port, "2000", "1000")).reason
    assert "takes 9 training steps instead of" in judge(original, edit(port, "2000", "9")).reason


def test_the_layers_of_a_home_made_model_are_not_cut(baseline):
    code = program("""
        x = torch.ones(1000, 1000)
        for layer in [torch.eye(1000)] * 12:
            x = x @ layer
    """)
    assert baseline(code).record.cuts == []


def test_one_long_step_of_lbfgs_is_cut(baseline):
    code = """\
import torch
point = torch.zeros(200, requires_grad=True)
optimizer = torch.optim.LBFGS([point], max_iter=50_000, tolerance_grad=0, tolerance_change=0)
def closure():
    optimizer.zero_grad()
    loss = (100 * (point[1:] - point[:-1] ** 2) ** 2 + (1 - point[:-1]) ** 2).sum()
    loss.backward()
    return loss
optimizer.step(closure)
assert optimizer.param_groups[0]["max_iter"] == 50_000
"""
    record = baseline(code).record
    assert (record.finished, len(record.losses)) == (True, 24)
    assert [(cut.site.line, cut.length) for cut in record.cuts] == [(9, 50_000)]


def test_steps_and_full(baseline):
    code = program("for _ in iter(range(40)): train()")
    assert [len(baseline(code, steps=steps).record.losses) for steps in (5, None)] == [5, 40]


def test_the_last_iteration_and_a_second_epoch_are_reached(baseline):
    record = baseline(
        program("""
        for epoch in range(1, 1001):
            for batch, _ in enumerate([0] * 500):
                train()
            print(epoch, batch)
        """)
    ).record
    assert record.stdout.splitlines() == ["1 23", "2 2", "1000 2"]


def test_each_of_a_few_models_gets_its_turn(baseline):
    code = program("""
        for name in ["a", "b", "c", "d"]:
            while True: train()
            print(name)
    """)
    assert baseline(code).record.stdout.split() == ["a", "b", "c", "d"]


def test_a_warm_up_is_sat_out_and_sampling_afterwards_is_cut(baseline):
    record = baseline(
        program("""
        import itertools
        for frame in itertools.count():
            act()
            if frame > 6000: train()
        samples = [act() for _ in range(10**9)]
        for _ in range(10**12): pass
        """)
    ).record
    assert (record.status, len(record.losses), [cut.trains for cut in record.cuts]) == (0, 24, [True, False, False])


def test_loops_in_generators_and_in_forward_are_left_alone(baseline):
    record = baseline(
        program("""
        class Deep(torch.nn.Module):
            def forward(self):
                return len([act() for _ in range(5000)])
        def batches():
            while True: yield
        stream = batches()
        for _ in range(2):
            for _ in range(100): next(stream), train()
        print(Deep()())
        """)
    ).record
    assert (record.status, record.stdout) == (0, "5000\n")


def test_pythons_semantics_are_kept(baseline):
    code = textwrap.dedent('''\
        """Text."""
        from __future__ import annotations
        import inspect, sys, torch
        @torch.jit.script
        def scripted(n: int) -> int:
            while n < 5:
                n += 2
            return n
        class Looping(torch.nn.Module):
            def forward(self, x):
                for _ in range(3):
                    x = x + 1
                return x
        class Names:
            n = 0
            while (n := n + 1) < 4:
                if n == 1: continue
                for k in range(n):
                    break
                else:
                    print("never")
            else:
                print("else", sorted(name for name in locals() if "__" not in name))
        print(scripted(0), torch.jit.script(Looping())(torch.zeros(1)), inspect.getsource(Looping).count("range"))
        print(__doc__, __name__, __spec__, sys.argv, __file__ == sys.path[0] + "/main.py")
    ''')
    record = baseline(code, [os.path.join(os.path.dirname(sys.executable), ".", "python"), "main.py", "-x"]).record
    assert record.stdout.splitlines() == [
        "else ['k', 'n']",
        "6 tensor([3.]) 1",
        "Text. __main__ None ['main.py', '-x'] True",
    ]


def test_a_short_program_that_counts_on_its_loop_runs_in_full(baseline):
    found = baseline(program("losses = [train() for _ in range(60)]\nlosses[59]"))
    assert (found.record.status, len(found.record.losses), found.spec.budget) == (0, 60, None)


def test_a_program_that_counts_on_its_epochs_is_cut_inside_them(baseline):
    found = baseline(
        program("""
        history = []
        for epoch in range(30):
            for batch in range(10**8): train()
            history.append(epoch)
        assert len(history) == 30
        """)
    )
    assert (found.record.status, found.spec.budget.gentle) == (0, True)


def test_a_statement_that_needs_the_whole_loop_is_skipped_and_the_rest_is_seen(judge):
    original, port = both("range(10)", "range(10**8)", "model.eval()", "assert step == 0\nmodel.eval()")
    verdict = judge(original, port)
    assert (verdict.reason, of_kind(verdict.unseen, "skipped").details) == ("", ("main.py:13: assert step == 0",))
    assert judge(original + "guess.detach().numpy()", port + "guess.detach().numpy()").outcome == "failed"


def test_a_prompt_at_the_end(judge):
    verdict = judge(*both("guess = ", "while True: input()\nguess = "))
    assert verdict.outcome == "verified"
    assert of_kind(verdict.unseen, "stopped-early").location.line == 14


def test_a_time_out(judge):
    verdict = judge(*both("model.eval()", "__import__('time').sleep(600)"), timeout=1)
    assert (verdict.outcome, kinds(verdict.doubts)) == ("inconclusive", ["timeout"])


def test_spawned_workers_are_cut_and_recorded_in_their_order(baseline):
    code = textwrap.dedent("""
        import multiprocessing, time
        def work(rank):
            time.sleep(1 - rank)
            import torch
            while True:
                torch.tensor(float(rank), requires_grad=True).backward()
        if __name__ == "__main__":
            for rank in range(2):
                multiprocessing.get_context("spawn").Process(target=work, args=[rank]).start()
    """)
    record = baseline(code, [sys.executable, "-u", "main.py"], steps=2).record
    assert [loss.values[0].mean for loss in record.losses] == [0, 0, 1, 1]


def test_a_shell_script_a_module_and_pytest(verifier, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    files = {
        "run.sh": "set -e\nPYTHONPATH=src python -m pkg.train\npython -m pytest -q\n",
        "src/pkg/train.py": program(f"{DEVICE}while True: train()"),
        "test_it.py": program("def test():\n    for _ in iter(range(10**9)): train()"),
    }
    with verifier(files, ["bash", "run.sh"], steps=3) as opened:
        record = opened.baseline().record
    assert (record.status, len(record.losses)) == (0, 6)
    assert [cut.site.file for cut in record.cuts] == ["src/pkg/train.py", "test_it.py"]

"""Ports that are wrong, and programs about which nothing can be said."""

import sys

import pytest

from .programs import ORIGINAL, PORT, both, edit, kinds, of_kind, versions


def test_a_learning_rate_off_by_a_hair_is_named_at_its_first_step(judge):
    verdict = judge(ORIGINAL, edit(PORT, "lr=0.05", "lr=0.050001"))
    failure = verdict.failures[0]
    assert (verdict.exit_status, verdict.same_on_cpu) == (1, False)
    assert (failure.kind, failure.step) in {("loss-differ", 2), ("output-differ", 2)}
    assert failure.location.line in (8, 10)


def test_a_stray_tensor_is_traced_to_where_it_was_made(judge):
    verdict = judge(ORIGINAL, edit(PORT, "randn(16, 4).to(device)", "randn(16, 4)"))
    (failure,) = verdict.failures
    assert verdict.same_on_cpu
    assert str(failure.location) == "main.py:8"
    assert any("made at main.py:7" in detail for detail in failure.details)
    assert verdict.faults[0].stack[0].file == "main.py"


@pytest.mark.parametrize(
    "decoy", ["", "if torch.cuda.is_available():\n    torch.ones(999, 999).cuda().square().sum()\n"]
)
def test_code_that_stays_on_the_host(judge, decoy):
    assert kinds(judge(ORIGINAL, ORIGINAL + decoy).failures) == ["stayed-on-host"]


def test_a_lost_eval_shows_in_the_output_after_training(judge):
    (failure,) = judge(ORIGINAL, edit(PORT, "model.eval()\n", "")).failures
    assert failure.text.startswith("on the CPU, after training the output of Sequential")


def test_weights_that_differ_only_at_the_end(judge):
    (failure,) = judge(ORIGINAL, PORT + "model[0].bias.data += 1\n").failures
    assert "`0.bias` of Sequential" in failure.text


def test_a_persistent_buffer_changes_the_keys(judge):
    (failure,) = judge(ORIGINAL, PORT + "model.register_buffer('table', torch.ones(3))\n").failures
    assert "gains `table`" in failure.text


def test_a_wrapper_that_renames_the_saved_keys(judge):
    save = "torch.save(model.state_dict(), 'model.pt')\n"
    verdict = judge(ORIGINAL + save, PORT + "model = nn.DataParallel(model)\n" + save)
    assert "model.pt gains `module.0.weight`" in verdict.reason


def test_a_leaf_that_stops_training_on_the_gpu_only(judge):
    original, port = versions("""
        w = torch.zeros(3, requires_grad=True)@
        for _ in range(4):
            (w - 1).pow(2).sum().backward()
            if w.grad is not None:
                w.data -= 0.1 * w.grad
    """)
    verdict = judge(original, port)
    assert verdict.same_on_cpu
    assert verdict.reason.startswith("main.py:7: on the emulated GPU, at step 2 the loss is 3 instead of 1.92")


def test_a_number_beside_a_time_is_still_compared(judge):
    line = "import time\nt = time.time()\ntime.sleep(.01)\nprint(f'accuracy {0.75} in {time.time() - t:.0f} s')\n"
    (failure,) = judge(ORIGINAL + line, PORT + edit(line, "0.75", "0.76")).failures
    assert failure.text == "on the CPU, line 11 of the printed output differs"


def test_a_printed_number_that_is_wrong_on_the_gpu_only(judge):
    line = "a = torch.ones(2)\nb = a.to(guess.device)\nb += 1\nprint(f'{a.sum():.3f}')\n"
    assert judge(ORIGINAL + line, PORT + line).reason.startswith("on the emulated GPU, line 11 of the printed")


@pytest.mark.parametrize(
    "draw",
    [
        "torch.randn(16, 4, device=device)",
        "torch.empty(16, 4, device=device).normal_()",
    ],
)
def test_a_factory_put_on_the_gpus_stream(judge, draw):
    port = edit(PORT, "torch.randn(16, 4).to(device)", draw)
    assert kinds(judge(ORIGINAL, port).failures) == ["random-stream"]
    assert judge(ORIGINAL, port, random_draws="device").outcome == "verified"


@pytest.mark.parametrize("initialise", ["nn.init.xavier_uniform_(model[0].weight)", "model[0].weight.data.normal_()"])
def test_initial_weights_drawn_after_the_move(judge, initialise):
    assert "initial weights" in judge(*both("optimizer =", f"{initialise}\noptimizer =")).reason


@pytest.mark.parametrize(
    "code",
    [
        "torch.save(model.state_dict(), 'last.pt')\nmodel.load_state_dict(torch.load('last.pt'))\n",
        "import os\nif os.path.exists('last.pt'):\n    torch.load('last.pt')\ntorch.save(guess, 'last.pt')\n",
    ],
    ids=["in this run", "in the next"],
)
def test_a_checkpoint_must_load_without_a_gpu(judge, code):
    assert kinds(judge(ORIGINAL + code, PORT + code).failures) == ["checkpoint"]
    guarded = edit(code, "load('last.pt'", "load('last.pt', map_location=device")
    assert judge(ORIGINAL + code, PORT + guarded).outcome == "verified"


def test_a_fault_in_a_thread(judge):
    code = "import threading\nthreading.Thread(target=lambda: guess.detach().numpy()).start()\n"
    assert "a thread that stops with TypeError" in judge(ORIGINAL + code, PORT + code).reason


def test_a_swallowed_fault_that_skips_the_evaluation(judge):
    code = "try:\n    model(torch.ones(2, 4))\nexcept RuntimeError:\n    pass\n"
    assert kinds(judge(ORIGINAL + code, PORT + code).failures) == ["caught-fault"]


def test_a_program_that_never_repeats_itself(judge):
    verdict = judge(*both("model =", "import os\ntorch.manual_seed(int.from_bytes(os.urandom(4), 'big'))\nmodel ="))
    assert (verdict.exit_status, verdict.same_on_cpu, kinds(verdict.doubts)) == (3, None, ["not-repeatable"])


def test_failed_outranks_inconclusive(judge):
    original, port = both("model =", "import os\ntorch.manual_seed(int.from_bytes(os.urandom(4), 'big'))\nmodel =")
    verdict = judge(original, port + "guess.detach().numpy()\n")
    assert verdict.doubts
    assert verdict.outcome == "failed"


def test_nothing_to_compare(judge):
    assert kinds(judge(*versions("print(torch.ones(2)@.sum().item())")).doubts) == ["nothing-compared"]


def test_losses_that_are_all_nan_are_no_evidence(judge):
    original, port = versions("(torch.ones(2)@.requires_grad_() * float('nan')).sum().backward()")
    assert "no finite loss" in judge(original, port).reason


def test_a_command_that_cannot_be_watched(judge):
    assert "starts no Python" in judge("", "", [sys.executable, "-I", "main.py"]).reason


def test_an_original_that_fails_by_itself(judge):
    verdict = judge(ORIGINAL + "1 / 0\n", PORT + "1 / 0\n")
    assert verdict.outcome == "inconclusive"
    assert verdict.reason == "main.py:15: the original itself stops with ZeroDivisionError: division by zero"
    assert verdict.on_gpu.losses == 10


def test_what_the_emulator_cannot_model(judge):
    code = "torch.distributed.init_process_group('gloo', store=torch.distributed.HashStore(), rank=0, world_size=1)\n"
    verdict = judge(ORIGINAL + code, PORT + code)
    assert verdict.outcome == "inconclusive"
    assert of_kind(verdict.doubts, "unmodelled").location.line == 15


def test_a_real_gpu_that_is_not_there(judge, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    verdict = judge(ORIGINAL, PORT, gpu="real")
    assert (verdict.outcome, verdict.gpu, kinds(verdict.doubts)) == ("inconclusive", "none", ["no-gpu"])

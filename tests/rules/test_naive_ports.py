"""Moving the model and its inputs, and nothing else, raises on the emulated GPU what CUDA users report."""

import pytest

from .porting import CORPUS, edit

HIDDEN_ON_HOST = (
    "RuntimeError: Input and hidden tensors are not at the same device, "
    "found input tensor at cuda:0 and hidden tensor at cpu"
)
TWO_DEVICES = "RuntimeError: Expected all tensors to be on the same device"


@pytest.fixture
def naive(lab):
    """The error of a corpus program with some texts replaced in each file, and the line that raised it."""

    def run(name, **replacements):
        root = lab.lay_out(CORPUS / name)
        for module, pairs in replacements.items():
            (path,) = root.rglob(f"{module}.py")
            path.write_text(edit(path.read_text(), pairs))
        error = lab.on_emulated_gpu(root).error
        assert error, "it ran to its end"
        site = error.stack[0]
        return str(error), (root / site.file).read_text().splitlines()[site.line - 1].strip()

    return run


def test_a_hidden_state_made_in_forward(naive):
    moves = {
        "ClipNet(num_ids=4)": "ClipNet(num_ids=4).cuda()",
        "model(clips)": "model(clips.cuda())",
        "xent(logits, ids)": "xent(logits, ids.cuda())",
    }
    assert naive("seed-lstm-h0-forward", main=moves) == (HIDDEN_ON_HOST, "seq, _ = self.lstm(frames, (h0, c0))")


def test_states_kept_as_attributes(naive):
    moves = {"net.double()": "net.double().cuda()", "mse(net(past), future)": "mse(net(past.cuda()), future.cuda())"}
    error, line = naive("seed-state-attributes", main=moves)
    assert error.startswith(TWO_DEVICES)
    assert line == "h, c = self.cell(column, (h, c))"


CELL_MOVES = {"SkipNet(3, 8, 2)": "SkipNet(3, 8, 2).cuda()", "torch.randn(7, 5, 3)": "torch.randn(7, 5, 3).cuda()"}


def test_a_custom_cell_whose_first_state_is_on_the_host(naive):
    error, line = naive("seed-custom-cell-output", main=CELL_MOVES)
    assert error.startswith(TWO_DEVICES)
    assert line.startswith("fresh = torch.tanh(")


def test_a_custom_cell_whose_output_is_on_the_host_fails_only_at_the_loss(naive):
    error, line = naive(
        "seed-custom-cell-output",
        main=CELL_MOVES,
        network={"n_hidden)]": "n_hidden).cuda()]", "zeros(self.n_hidden)": "zeros(self.n_hidden).cuda()"},
    )
    assert error.startswith(TWO_DEVICES)
    assert line == "loss = criterion(model(inputs), target)"


def test_an_attribute_called_cuda(naive):
    moves = {"    fit(regressor, args)": "    regressor.cuda()\n    fit(regressor, args)"}
    assert naive("seed-cuda-attribute", main=moves) == ("TypeError: 'bool' object is not callable", "regressor.cuda()")


def test_train_just_before_backward_is_too_late(naive):
    moves = {
        "Actor(n_obs), Critic(n_obs)": "Actor(n_obs).cuda(), Critic(n_obs).cuda()",
        "dtype=T.float)": "dtype=T.float).cuda()",
        "T.tensor(y)": "T.tensor(y).cuda()",
    }
    assert naive("seed-ddpg-eval-toggle", agent=moves) == (
        "RuntimeError: cudnn RNN backward can only be called in training mode",
        "q_loss.backward()",
    )


@pytest.mark.parametrize(
    ("name", "on_gpu"),
    [("half-lstm-h0-forward", HIDDEN_ON_HOST), ("half-state-attributes", TWO_DEVICES)],
    ids=["lstm", "state"],
)
def test_a_half_ported_program_fails_with_and_without_a_gpu(lab, name, on_gpu):
    with lab.verifier(CORPUS / name) as verifier:
        assert str(verifier.run(verifier.original).error).startswith(on_gpu)
        assert ".cuda()" in verifier.original.locate(verifier.run(verifier.original, "none").error.stack[0]).code

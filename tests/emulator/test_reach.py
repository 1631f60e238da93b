"""The GPU is still there in threads, other processes, files and compiled code."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent


def test_a_fault_in_a_thread_is_reported(emulate):
    run = emulate("""
        import threading
        thread = threading.Thread(target=lambda: torch.ones(2).cuda() + torch.ones(2))
        threading.excepthook = lambda details: print(details.exc_type.__name__)
        thread.start()
        thread.join()
    """)
    assert ([fault.kind for fault in run.faults], run.stdout) == (["mixed"], "RuntimeError\n")


def test_a_forked_worker_cannot_use_the_gpu(emulate):
    run = emulate("""
        assert torch.cuda.is_available()
        def collate(items):
            return torch.tensor(items).to(device)
        list(torch.utils.data.DataLoader([1], num_workers=1, collate_fn=collate, multiprocessing_context="fork"))
    """)
    assert [(fault.kind, fault.stack[0].line) for fault in run.faults] == [("worker", 3)]
    assert "Cannot re-initialize CUDA in forked subprocess" in run.error


def test_a_fork_before_the_gpu_was_touched_can_use_it(emulate):
    emulate("""
        import multiprocessing
        child = multiprocessing.get_context("fork").Process(target=lambda: torch.ones(2).cuda().sum())
        child.start()
        child.join()
        assert child.exitcode == 0
    """).assert_clean()


def test_a_gpu_tensor_sent_to_a_spawned_process_stays_on_the_gpu_and_shares_its_memory(tmp_path):
    source = """
        import torch
        from cudamigrate.probe.emulator import install
        from cudamigrate.probe.events import Listener
        install(in_project=lambda name: False, listener=Listener())

        def work(tensor):
            tensor += torch.ones(2, device="cuda")

        if __name__ == "__main__":
            shared = torch.zeros(2, device="cuda")
            child = torch.multiprocessing.get_context("spawn").Process(target=work, args=(shared,))
            child.start()
            child.join()
            print(shared)
    """
    (tmp_path / "main.py").write_text(textwrap.dedent(source))
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "main.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout == "tensor([1., 1.], device='cuda:0')\n", done.stderr


def test_a_checkpoint_from_the_gpu_needs_map_location_on_a_plain_cpu(emulate):
    emulate("""
        model = nn.GRU(2, 2).to(device)
        sparse, own = torch.eye(2).to_sparse().to(device), torch.Generator().manual_seed(1)
        torch.save({"weights": model.state_dict(), "sparse": sparse, "state": own.get_state()}, "weights.pt")
        torch.save([model, own, torch.FloatTensor], "whole.pt")
    """).assert_clean()
    assert "Attempting to deserialize object on a CUDA device" in emulate("torch.load('weights.pt')", gpu=False).error
    emulate(
        """
        assert len(torch.load("weights.pt", map_location="cpu")["weights"]) == 4
        model, own, kind = torch.load("whole.pt", map_location="cpu", weights_only=False)
        assert (own.initial_seed(), kind) == (1, torch.FloatTensor)
        assert b"cudamigrate" not in open("whole.pt", "rb").read()
        """,
        gpu=False,
    ).assert_clean()


def test_a_scripted_module_trains_and_its_host_tensors_are_found(emulate):
    run = emulate("""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(2, 2)
            def forward(self, x, wrong: bool):
                x = F.dropout(self.layer(x)) + torch.ones(2, device=x.device)
                return x + torch.ones(2) if wrong else x
        net = torch.jit.script(Net()).to(device)
        x, host = torch.ones(3, 2, device=device), torch.get_rng_state()
        net(x, False).sum().backward()
        print(net.layer.weight.grad.device, host.equal(torch.get_rng_state()))
        net(x, True)
    """)
    assert run.stdout == "cuda:0 True\n"
    assert [(fault.kind, fault.stack[0].line) for fault in run.faults] == [("mixed", 12)]
    assert "Expected all tensors to be on the same device" in run.error


def test_a_compiled_model_runs_eagerly_and_keeps_its_keys(emulate):
    run = emulate("""
        model = torch.compile(nn.Linear(2, 2).to(device))
        print(list(model.state_dict())[0], model(torch.ones(2, device=device)).device)
        model(torch.ones(2))
    """)
    assert run.stdout == "_orig_mod.weight cuda:0\n"
    assert [fault.stack[0].line for fault in run.faults] == [3]


def test_a_mode_above_the_emulator_sees_the_gpu(emulate):
    run = emulate("""
        class Above(torch.overrides.TorchFunctionMode):
            def __torch_function__(self, func, types, args=(), kwargs=None):
                result = func(*args, **(kwargs or {}))
                if torch.is_tensor(result):
                    print(func.__name__, result.device, result.cpu().is_cuda)
                return result
        with Above():
            torch.set_default_device(device)
            torch.ones(2).cpu()
            torch.set_default_device(None)
            torch.ones(2)
    """)
    run.assert_clean()
    assert run.stdout.splitlines() == ["ones cuda:0 False", "cpu cpu False", "ones cpu False"]


def test_a_custom_operator_with_a_python_derivative_stays_on_the_gpu(emulate):
    run = emulate("""
        @torch.library.custom_op("test::double", mutates_args=())
        def double(x: torch.Tensor) -> torch.Tensor:
            return x * 2
        double.register_autograd(lambda ctx, grad: grad * torch.full((2,), 2.0, device=grad.device))
        x = torch.ones(2, device=device, requires_grad=True)
        y = double(x)
        y.sum().backward()
        print(y.device, x.grad)
    """)
    run.assert_clean()
    assert run.stdout == "cuda:0 tensor([2., 2.], device='cuda:0')\n"


def test_moving_a_subclass_that_rewraps_its_results_leaves_the_original(emulate):
    run = emulate("""
        class Image(torch.Tensor):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                result = super().__torch_function__(func, types, args, kwargs)
                return result.as_subclass(Image) if func is torch.Tensor.to else result
        image = torch.ones(2).as_subclass(Image)
        print(image.to(device).device, image.device)
    """)
    assert run.stdout == "cuda:0 cpu\n"

"""`device-dataset` on torchvision's small data sets."""

import pytest

from .porting import edit

PROGRAM = """
    import pathlib, struct, torch
    from torchvision import datasets, transforms

    raw = pathlib.Path("data/MNIST/raw")
    raw.mkdir(parents=True)
    for part in ("train", "t10k"):
        (raw / f"{part}-images-idx3-ubyte").write_bytes(struct.pack(">4i", 2051, 10, 4, 4) + bytes(range(160)))
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 10) + bytes(range(10)))

    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.1,), (0.3,))])
    digits = datasets.MNIST("data", transform=prepare)
    loader = torch.utils.data.DataLoader(digits, batch_size=4, shuffle=True)
    model = torch.nn.Conv2d(1, 10, 4)
    for epoch in range(2):
        for images, labels in loader:
            torch.nn.functional.cross_entropy(model(images).flatten(1), labels).backward()
    print(len(loader.dataset), torch.rand(1).item())
"""
VARYING = {
    "augmented": {"[transforms.ToTensor()": "[transforms.RandomHorizontalFlip(), transforms.ToTensor()"},
    "own step": {"[transforms.ToTensor()": "[transforms.ToTensor(), lambda x: x + torch.randn_like(x)"},
    "step added later": {"    digits =": "    prepare.transforms.append(torch.bernoulli)\n    digits ="},
    "labels changed": {"        for images": "        loader.dataset.targets[epoch] = 0\n        for images"},
    "labels transformed": {"transform=prepare": "transform=prepare, target_transform=int"},
    "large": {"datasets.MNIST": "datasets.ImageFolder"},
}


def test_images_that_never_vary_live_on_the_device(lab):
    assert "DeviceLoader(digits, " in lab.migrated(PROGRAM, fast=True)


@pytest.mark.parametrize("name", VARYING)
def test_images_that_may_vary_keep_their_loader(lab, name):
    assert "DeviceLoader" not in lab.migrated(edit(PROGRAM, VARYING[name]), fast=True)


@pytest.mark.slow
def test_the_batches_are_the_same(lab):
    lab.assert_ports(PROGRAM, choices={"fast": True})

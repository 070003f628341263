"""headrace.torch on a GPU. These tests skip where there is none."""

import runpy
from pathlib import Path

import pytest

import headrace as hr
from loader_data import FIELDS, check, needs, random, write

pytestmark = needs("torch")


@pytest.fixture(autouse=True)
def gpu(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


def delay_stream(torch):
    """Keeps the current stream busy for some milliseconds, while the CPU goes on."""
    torch.cuda._sleep(20_000_000)


def on_cpu(batches):
    return [
        hr.Batch({name: batch[name].cpu() for name in batch}, batch.indices) for batch in batches
    ]


def open_images(hrt, images, **options):
    options = {"sample_ndim": 2, "batch_size": 16, "shuffle": True, "device": "cuda", **options}
    return hrt.Loader(images.paths, FIELDS, **options)


@pytest.mark.parametrize("cast_on_device", [False, True])
def test_a_batch_is_not_overwritten_while_a_slow_step_reads_it(images, torch, hrt, cast_on_device):
    copies = []
    for batch in open_images(hrt, images, cast_on_device=cast_on_device):
        assert batch["data"].is_cuda and batch["data"].is_contiguous()
        delay_stream(torch)
        copies.append(hr.Batch({name: batch[name].clone() for name in batch}, batch.indices))
    assert sorted(images.check(on_cpu(copies))) == list(range(275))


def test_a_step_waits_for_a_slow_transform(images, torch, hrt):
    def flip(batch):
        delay_stream(torch)
        return {"data": batch["data"].flip(-1)}

    batches = on_cpu(open_images(hrt, images, transform=flip))
    assert len(check(batches, data=images.data[..., ::-1])) == 275


@pytest.mark.parametrize("stored", ["?", "u1", "u2", "i4", "f2", "f8"])
def test_the_gpu_casts_to_the_same_values_as_the_cpu(tmp_path, torch, hrt, stored):
    path = write(tmp_path / "a", random((5, 7, 6, 3), stored), (2, 7, 6, 3))
    for field in [
        hr.Field(axes=(2, 0, 1), dtype="f4", scale=0.1, mean=[1, 2, 3], std=[0.3, 0.7, 3]),
        hr.Field(dtype="f2", mean=0.3, std=0.7),
        hr.Field(dtype="f8", scale=0.1, std=3),
        hr.Field(dtype=torch.bfloat16, scale=0.1, mean=0.3),
    ]:
        loader = hrt.Loader(path, field, batch_size=2, device="cuda")
        values = torch.cat([batch["data"] for batch in loader])
        assert torch.equal(values.cpu(), loader.load_all()["data"])


def test_memory_on_the_gpu_does_not_grow_with_the_epochs(images, torch, hrt):
    loader, reserved = open_images(hrt, images), []
    for _ in range(12):
        for batch in loader:
            batch["data"].sum().item()
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] == reserved[1]


def test_the_example_learns_on_the_gpu(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/train.py"))
    assert example["main"]([str(tmp_path), "--device", "cuda"]) > 0.9

"""headrace.torch."""

import contextlib
import itertools
import pickle
import runpy
import shutil
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import headrace as hr
from loader_data import FIELDS, check, needs, order, random, write

pytestmark = needs("torch")


def test_pytorch_takes_a_batch_without_a_copy_and_keeps_it(images, torch):
    kept = []
    for batch in images.loader():
        tensors = [torch.from_numpy(batch["data"]), torch.from_dlpack(batch["data"])]
        assert {tensor.data_ptr() for tensor in tensors} == {batch["data"].ctypes.data}
        kept.append(tensors[len(kept) % 2])
    np.testing.assert_array_equal(torch.cat(kept).numpy(), images.data)


@pytest.mark.parametrize("cast_on_device", [False, True])
def test_the_loader_gives_tensors_and_resumes(images, torch, hrt, cast_on_device):
    options = {"sample_ndim": 2, "batch_size": 16, "shuffle": True}
    loader = hrt.Loader(images.paths, FIELDS, cast_on_device=cast_on_device, **options)
    first = next(iter(loader))
    assert first["data"].dtype == torch.float32 and first["data"].is_contiguous()
    resumed = pickle.loads(pickle.dumps(loader))
    resumed.load_state_dict(loader.state_dict())
    batches = [first, *resumed]
    assert order(batches) == order(images.loader(shuffle=True))
    assert len(images.check(batches)) == len(images.check([loader.load_all()])) == 275


@pytest.mark.parametrize("stored", ["?", "u1", "u2", "i4", "f2", "f8"])
def test_the_cast_on_the_device_gives_the_same_values(tmp_path, torch, hrt, stored):
    path = write(tmp_path / "a", random((5, 7, 6, 3), stored), (2, 7, 6, 3))
    for field in [
        hr.Field(axes=(2, 0, 1), dtype="f4", scale=0.1, mean=[1, 2, 3], std=[0.3, 0.7, 3]),
        hr.Field(dtype="f2", mean=0.3, std=[0.3, 0.7, 3]),
        hr.Field(axes=(1, 0, 2), dtype="f8", scale=0.1, mean=np.arange(7).reshape(7, 1)),
        hr.Field(dtype=torch.int64),
        hr.Field(dtype=torch.bfloat16, scale=0.1, mean=0.3),
    ]:
        loader = hrt.Loader(path, field, batch_size=2, cast_on_device=True)
        assert torch.equal(
            torch.cat([batch["data"] for batch in loader]), loader.load_all()["data"]
        )


def test_types_that_pytorch_lacks_stay_arrays(tmp_path, hrt):
    np.save(tmp_path / "a.npy", np.array(["cat", "dog"]))
    assert next(iter(hrt.Loader(tmp_path / "a.npy", batch_size=2)))["data"].tolist() == [
        "cat",
        "dog",
    ]


def test_batches_are_decoded_into_pinned_memory_and_uploaded_ahead(
    images, torch, hrt, monkeypatch, tmp_path
):
    """With a model of CUDA's streams, on tensors that stay on the CPU."""
    log, made, pinned, uploads = [], [], {}, itertools.count(1)

    def stream(name):
        made.append(name)
        return SimpleNamespace(
            device=torch.device("cpu"),
            wait_stream=lambda other: None,
            record_event=lambda: next(uploads),
            wait_event=lambda event: log.append(f"{name} waits for upload {event}"),
        )

    def allocate(size):
        memory = torch.empty(size, dtype=torch.uint8)
        pinned[memory.data_ptr()] = memory, threading.current_thread()
        return memory, memory.data_ptr()

    main = stream("main")
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: stream("side"))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: main)
    monkeypatch.setattr(torch.cuda, "stream", contextlib.nullcontext)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda self, user: log.append(user is main))
    monkeypatch.setattr(hrt.Loader, "_overlaps", True)
    monkeypatch.setattr(hrt, "_side_streams", {})
    monkeypatch.setattr(hrt, "_allocate_pinned", allocate)

    shutil.copytree(images.paths[0], tmp_path / "0.zarr")
    options = {"sample_ndim": 2, "batch_size": 10, "cast_on_device": True}
    loader = hrt.Loader(tmp_path / "0.zarr", FIELDS, **options)
    batches = iter(loader)
    first = next(batches)
    assert log == ["main waits for upload 1", True, True]
    assert loader.state_dict()["batch"] == 1
    kept = [first, *batches]
    assert images.check(kept) == list(range(25))
    # The labels need no cast, so on the CPU they are still where they were decoded.
    assert all(batch["label"].data_ptr() in pinned for batch in kept)
    assert sorted(len(memory) for memory, _ in pinned.values()) == [10] * 3 + [3600] * 3
    assert threading.current_thread() not in [thread for _, thread in pinned.values()]
    (tmp_path / "0.zarr/data/1.1.0.0.0").write_bytes(b"damaged")
    with pytest.raises(hr.DamagedError):
        list(loader)
    assert made == ["main", "side"]


def test_a_device_that_is_not_there_is_refused(images, torch, hrt, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for device in ("cuda", "abacus"):
        with pytest.raises(hr.Error, match="device"):
            hrt.Loader(images.paths, FIELDS, device=device)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(ValueError, match="no device cuda:2"):
        hrt.Loader(images.paths, FIELDS, device="cuda:2")


def test_bfloat16_is_rounded_as_pytorch_does(images, torch, hrt):
    field = hr.Field(axes=(2, 0, 1), dtype="bfloat16", scale=1 / 255)
    loader = hrt.Loader(images.paths, {"data": field}, sample_ndim=2, batch_size=275)
    assert torch.equal(next(iter(loader))["data"], torch.from_numpy(images.data).bfloat16())
    assert loader.read([])["data"].shape == (0, 3, 12, 10)


def test_indices_survive_the_move_that_distributed_data_parallel_makes(images, torch, hrt):
    batch = next(iter(hrt.Loader(images.paths, {"x": hr.Field(path="data")}, batch_size=3)))
    for _ in range(2):
        ((batch,),), _ = torch.distributed.utils._to_kwargs(
            (batch,), {}, torch.device("meta"), False
        )
    assert batch["x"].is_meta and batch.indices.tolist() == [0, 1, 2]
    assert hr.Batch({"x": batch["x"]}).indices is None


def test_a_transform_gets_tensors_that_have_been_cast(images, torch, hrt):
    def flip(batch):
        return {"data": batch["data"].flip(-1)}

    loader = hrt.Loader(images.paths, FIELDS, sample_ndim=2, cast_on_device=True, transform=flip)
    assert len(check(loader, data=images.data[..., ::-1])) == 275


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:This DataLoader")
@pytest.mark.parametrize(
    "workers",
    [{}, {"num_workers": 3}, {"num_workers": 2, "persistent_workers": True}],
    ids=["none", "new", "persistent"],
)
def test_a_data_loader_around_the_loader_gives_each_epoch_once(images, torch, hrt, workers):
    loader = hrt.Loader(images.paths, FIELDS, sample_ndim=2, batch_size=16, shuffle=True)
    assert isinstance(loader, torch.utils.data.IterableDataset)
    loader.set_epoch(5)
    wrapped, plain = (
        torch.utils.data.DataLoader(loader, None, **workers),
        images.loader(shuffle=True),
    )
    plain.set_epoch(5)
    for _ in range(3):
        assert sorted(order(wrapped)) == sorted(order(plain))
    for each in (loader, plain):
        each.set_epoch(1)
    assert sorted(order(wrapped)) == sorted(order(plain))
    with pytest.raises(hr.UnsupportedError) if workers else contextlib.nullcontext():
        assert loader.state_dict() == plain.state_dict()


def test_a_loader_is_made_under_any_default_device_and_mode(images, torch, hrt):
    with torch.inference_mode(), torch.device("meta"):
        loader = hrt.Loader(images.paths, FIELDS, sample_ndim=2, batch_size=100)
    loader.set_epoch(2)
    assert len(images.check(loader)) == 275


def test_pytorchs_samplers_and_tensors_choose_samples(images, torch, hrt):
    sampler = torch.utils.data.DistributedSampler(range(275), num_replicas=2, rank=1)
    assert images.check(images.loader(order=lambda epoch: sampler)) == list(sampler)
    with pytest.raises(ValueError, match="divided again"):
        list(images.loader(order=lambda epoch: sampler, rank=1, world_size=2))
    weights = torch.tensor([0, 1], dtype=torch.bfloat16, requires_grad=True)
    assert images.check(images.loader(indices=torch.tensor([9, 4]), weights=weights)) == [4, 4]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:This DataLoader")
@pytest.mark.parametrize(
    ("workers", "start"), [(0, None), (1, "spawn"), *[(2, "fork")] * (sys.platform == "linux")]
)
def test_the_dataset_works_in_a_data_loaders_workers(images, torch, hrt, workers, start):
    dataset = hrt.Dataset(images.pattern, FIELDS, sample_ndim=2)
    assert len(dataset) == 275 and dataset[-1]["label"] == images.label[-1]
    # The workers are forked while another loader's threads are at work.
    running = iter(images.loader())
    next(running)
    numbers = np.random.default_rng(0).permutation(275).tolist()
    batches = torch.utils.data.DataLoader(
        pickle.loads(pickle.dumps(dataset)),
        batch_size=32,
        sampler=numbers,
        num_workers=workers,
        multiprocessing_context=start,
    )
    data = torch.cat([batch["data"] for batch in batches])
    np.testing.assert_array_equal(data.numpy(), images.data[numbers])
    with pytest.raises(IndexError):
        dataset[275]


def test_the_example_learns(tmp_path, torch):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/train.py"))
    assert example["main"]([str(tmp_path), "--device", "cpu"]) > 0.9


def test_the_example_resumes_to_the_same_weights(tmp_path, torch, monkeypatch):
    main = runpy.run_path(str(Path(__file__).parents[2] / "examples/train.py"))["main"]
    whole, cut = ([str(tmp_path / name), "--device", "cpu", "--epochs", "1"] for name in "ab")
    main(whole)
    loss, steps = torch.nn.functional.cross_entropy, iter(range(27))

    def loss_until_interrupted(*tensors):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        return loss(*tensors)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch.nn.functional, "cross_entropy", loss_until_interrupted)
        main(cut)
    assert torch.load(tmp_path / "b/checkpoint.pt")["loader"]["batch"] == 25
    main(cut)
    one, two = (torch.load(tmp_path / name / "checkpoint.pt")["model"] for name in "ab")
    torch.testing.assert_close(one, two, rtol=1e-3, atol=1e-3)

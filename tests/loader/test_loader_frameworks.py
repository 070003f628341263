"""The loader inside Lightning, a process group and JAX."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from children import PATIENCE, finish, start_python
from loader_data import needs

pytestmark = [*needs("lightning", "jax"), pytest.mark.filterwarnings("ignore")]
ON_LOOPBACK = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


@pytest.fixture
def twenty(tmp_path):
    hr.copy(np.arange(20, dtype="f4").reshape(-1, 1), tmp_path / "a")
    return tmp_path / "a"


@pytest.fixture
def fit(twenty, hrt, torch):
    lightning = importlib.import_module("lightning")

    class Recorder(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.seen = torch.nn.Linear(1, 1), []

        def training_step(self, batch):
            assert batch["data"].flatten().tolist() == batch.indices.tolist()
            self.seen.append(batch.indices.tolist())
            return self.layer(batch["data"]).sum()

        def validation_step(self, batch):
            assert min(batch.indices) >= 16

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 1e-3)

    def run(checkpoint=None, save=None, validates=False, loading=(), **options):
        loader = hrt.Loader(twenty, **{"batch_size": 4, "shuffle": True, **dict(loading)})
        train, valid = loader.split(0.8, 0.2)
        saver = lightning.pytorch.callbacks.ModelCheckpoint(
            twenty.parent / "saved", "{step}", save_top_k=-1, **(save or {})
        )
        off = ("logger", "enable_progress_bar", "enable_model_summary")
        trainer = lightning.Trainer(
            accelerator="cpu",
            enable_checkpointing=bool(save),
            callbacks=[saver] if save else [],
            **dict.fromkeys(off, False),
            **options,
        )
        model = Recorder()
        path = checkpoint and twenty.parent / f"saved/step={checkpoint}.ckpt"
        trainer.fit(model, train, valid if validates else None, ckpt_path=path)
        return model.seen

    return run


@pytest.mark.parametrize("validates", [False, True])
@pytest.mark.parametrize("until", [{"max_epochs": 3}, {"max_steps": 12}], ids=str)
@pytest.mark.parametrize(
    ("save", "steps"),
    [({"every_n_train_steps": 1}, range(3, 10)), ({"every_n_epochs": 1}, (4, 8))],
    ids=["steps", "epochs"],
)
def test_lightning_resumes_exactly_at_any_step(fit, save, steps, until, validates):
    whole = fit(save=save, validates=validates, **until)
    assert len(whole) == 12 and whole[:4] != whole[4:8]
    for step in steps:
        assert fit(step, validates=validates, **until) == whole[step:]


def test_lightning_goes_on_from_where_max_steps_stopped_it(fit):
    fit(save={"every_n_epochs": 1}, max_steps=6)
    assert fit(6, max_steps=12) == fit(max_steps=12)[6:]


def test_lightning_loses_nothing_on_more_ranks_although_it_counts_batches_itself(fit):
    before = fit(save={"every_n_train_steps": 1}, max_steps=3, loading={"batch_size": 2})
    ranks = ({"batch_size": 2, "rank": rank, "world_size": 2} for rank in range(2))
    after = [batch for options in ranks for batch in fit(3, max_steps=6, loading=options)]
    assert sorted(i for batch in before + after for i in batch) == list(range(16))


def test_indices_survive_lightnings_change_of_precision(fit):
    assert len(fit(max_epochs=1, precision="64-true")) == 4


def test_ranks_come_from_a_process_group_that_starts_after_the_loader(twenty):
    code = """
        import json, torch, headrace.torch
        from torch.utils.data import DataLoader
        path, rank = sys.argv[1], int(sys.argv[2])
        options = {"batch_size": 2, "shuffle": True}
        early = headrace.torch.Loader(path, **options)
        meeting = f"file://{path}.meeting"
        torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
        loaders = [
            early,
            hr.Loader(path, **options),
            DataLoader(headrace.torch.Loader(path, **options), batch_size=None, num_workers=1),
            hr.Loader(path, rank=rank, world_size=2, **options),
            hr.Loader(path, world_size=1, **options),
        ]
        try:
            hr.Loader(path, world_size=4)
        except ValueError as error:
            assert "Give rank too" in str(error)
            print(json.dumps([[len(x), [int(i) for b in x for i in b.indices]] for x in loaders]))
        torch.distributed.destroy_process_group()
    """
    children = [start_python(code, twenty, rank, env=ON_LOOPBACK) for rank in range(2)]
    ranks = [json.loads(finish(child).splitlines()[-1]) for child in children]
    for *shared, alone in ranks:
        assert shared == [[5, shared[0][1]]] * 4
        assert alone == [10, ranks[0][0][1] + ranks[1][0][1]]


def test_the_lightning_example_learns_on_two_ranks_and_resumes(tmp_path):
    def train(epochs):
        example = Path(__file__).parents[2] / "examples/train_lightning.py"
        command = [sys.executable, example, tmp_path, "--accelerator=cpu", f"--epochs={epochs}"]
        options = {"env": ON_LOOPBACK, "timeout": PATIENCE, "text": True, "cwd": tmp_path}
        result = subprocess.run(command, capture_output=True, check=True, **options)
        return result.stdout.splitlines()[-1].split(), result.stderr

    # Each rank has 450 images, in 29 batches.
    assert train(1)[0][:2] == ["step", "29:"]
    (_, step, accuracy, *_), log = train(3)
    assert "step=20.ckpt" in log and step == "87:" and int(accuracy[:-1]) > 90


def test_a_batch_is_a_pytree_that_compiles_once(images):
    jax, traced = importlib.import_module("jax"), []

    @jax.jit
    def double(batch):
        traced.append(batch)
        return jax.tree.map(lambda values: values * 2, batch)

    for batch in images.loader(drop_last=True):
        moved = jax.device_put(batch)
        assert isinstance(moved, hr.Batch) and isinstance(moved["data"], jax.Array)
        assert images.check([moved]) == batch.indices.tolist()
        np.testing.assert_array_equal(double(batch)["data"], batch["data"] * 2)
    assert len(traced) == 1

"""Trains a small network straight from Zarr stores: train.py FOLDER [--device cuda]

It first fills FOLDER with stores of noisy stripes, whose direction is the label. Run it again to
go on from its checkpoint, even if that was saved in the middle of an epoch.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import headrace as hr
import headrace.torch

SIZE = 32
STEPS_BETWEEN_CHECKPOINTS = 25
FIELDS = {
    "image": hr.Field(axes=(2, 0, 1), dtype="f4", scale=1 / 255, mean=0.5, std=(0.2, 0.2, 0.3)),
    "label": hr.Field(dtype="i8"),
}


def make_stores(folder: Path, count: int, rng: np.random.Generator) -> None:
    y, x = np.mgrid[:SIZE, :SIZE]
    stripes = np.stack([y, x, y + x, y - x])
    for number in range(count):
        labels = rng.integers(0, len(stripes), 100, np.int8)
        waves = np.sin(stripes[labels] + rng.uniform(0, 7, (100, 1, 1)))[..., None]
        images = np.clip(rng.normal(128 + 40 * waves, 40, (100, SIZE, SIZE, 3)), 0, 255)
        store = folder / f"{number}.zarr"
        hr.create_group(store, overwrite=True)
        hr.copy(images.astype("u1"), store / "image", chunks=(10, SIZE, SIZE, 3), sync=False)
        hr.copy(labels, store / "label", sync=False)


def make_network() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 16, 5, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 4),
    )


def main(arguments: Sequence[str] | None = None) -> float:
    """Returns the accuracy on stores that the network has not seen."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args(arguments)
    checkpoint = args.folder / "checkpoint.pt"
    if not checkpoint.exists():
        rng = np.random.default_rng(0)
        make_stores(args.folder / "train", 10, rng)
        make_stores(args.folder / "test", 2, rng)

    train = headrace.torch.Loader(
        args.folder / "train/*.zarr", FIELDS, batch_size=32, shuffle=True, device=args.device
    )
    test = headrace.torch.Loader(
        args.folder / "test/*.zarr", FIELDS, batch_size=100, device=args.device
    )
    torch.manual_seed(0)
    model = make_network().to(args.device)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    parts: dict[str, Any] = {"model": model, "optimiser": optimiser, "loader": train}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, map_location=args.device).items():
            parts[name].load_state_dict(state)

    def save() -> None:
        draft = checkpoint.with_suffix(".draft")
        torch.save({name: part.state_dict() for name, part in parts.items()}, draft)
        draft.replace(checkpoint)

    def accuracy() -> float:
        with torch.no_grad():
            hits = sum(int((model(b["image"]).argmax(1) == b["label"]).sum()) for b in test)
        return hits / test.num_samples

    while train.epoch < args.epochs:
        for step, batch in enumerate(train, 1):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(batch["image"]), batch["label"]).backward()
            optimiser.step()
            if step % STEPS_BETWEEN_CHECKPOINTS == 0:
                save()
        save()
        print(f"epoch {train.epoch}: {accuracy():.0%} of the test images are right")
    return accuracy()


if __name__ == "__main__":
    main()

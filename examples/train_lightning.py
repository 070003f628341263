"""Trains with Lightning on several processes: train_lightning.py FOLDER [--devices 2]

It first fills FOLDER with stores of noisy stripes, whose direction is the label. Run it again with
more --epochs, or after killing it, to go on from its latest checkpoint.
"""

import argparse
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn
from train import FIELDS, make_network, make_stores

import headrace as hr
import headrace.torch


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = make_network()

    def training_step(self, batch: hr.Batch[torch.Tensor]) -> torch.Tensor:
        return nn.functional.cross_entropy(self.network(batch["image"]), batch["label"])

    def validation_step(self, batch: hr.Batch[torch.Tensor]) -> None:
        right = self.network(batch["image"]).argmax(1) == batch["label"]
        self.log("accuracy", right.float().mean(), batch_size=len(right), sync_dist=True)

    def configure_optimizers(self) -> Any:
        return torch.optim.Adam(self.parameters(), lr=0.02)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--devices", type=int, default=2)
    parser.add_argument("--accelerator", default="auto")
    args = parser.parse_args()
    # Lightning starts the other ranks later, by running this script again.
    if not (args.folder / "stores").exists():
        make_stores(args.folder / "new", 10, np.random.default_rng(0))
        (args.folder / "new").rename(args.folder / "stores")

    # Each rank gets its share of both loaders, and a checkpoint holds the position in the first.
    stores = args.folder / "stores/*.zarr"
    train, valid = headrace.torch.Loader(stores, FIELDS, batch_size=16, shuffle=True).split(
        0.9, 0.1
    )
    lightning.seed_everything(0, verbose=False)
    checkpoints = args.folder / "checkpoints"
    trainer = lightning.Trainer(
        accelerator=args.accelerator,
        devices=args.devices,
        strategy="ddp",
        max_epochs=args.epochs,
        callbacks=[ModelCheckpoint(checkpoints, "{step}", every_n_train_steps=10)],
        logger=False,
    )
    latest = max(checkpoints.glob("*.ckpt"), key=lambda file: file.stat().st_mtime, default=None)
    trainer.fit(Classifier(), train, valid, ckpt_path=latest)
    accuracy = float(trainer.callback_metrics.get("accuracy", "nan"))
    trainer.print(f"step {trainer.global_step}: {accuracy:.0%} of the validation images are right")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Saves the feature maps of a pretrained ResNet for the pictures of a folder in the layout of VOC.

It needs PyTorch and timm. Each picture is stretched to a square. A cell of the grid gets the
network's last two stages, each scaled to unit length. The file is a float32 `.npy` array of shape
(pictures, rows, columns, channels), in the order of `train.txt` and then `test.txt`.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

SIDE = 224
BATCH = 16


def picture_paths(folder: Path) -> list[Path]:
    lists = [folder / "ImageSets" / "Main" / f"{split}.txt" for split in ("train", "test")]
    lines = [line for path in lists for line in path.read_text("utf-8-sig").splitlines()]
    return [folder / "JPEGImages" / f"{line.split()[0]}.jpg" for line in lines if line.strip()]


def load_network(name: str) -> torch.nn.Module:
    source = "local-dir" if Path(name).is_dir() else "hf-hub"
    network: torch.nn.Module = timm.create_model(
        f"{source}:{name}", pretrained=True, features_only=True, out_indices=(-2, -1)
    )
    return network.eval()


def pixels(path: Path) -> torch.Tensor:
    with Image.open(path) as picture:
        square = picture.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return torch.from_numpy(np.array(square)).permute(2, 0, 1) / 255


def feature_maps(network: torch.nn.Module, paths: list[Path]) -> torch.Tensor:
    config = timm.data.resolve_model_data_config(network)
    mean, spread = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    fine, coarse = network((torch.stack([pixels(path) for path in paths]) - mean) / spread)
    coarse = torch.nn.functional.interpolate(coarse, size=fine.shape[2:], mode="bilinear")
    stages = [torch.nn.functional.normalize(stage, dim=1) for stage in (fine, coarse)]
    return torch.cat(stages, dim=1).permute(0, 2, 3, 1)


def save(folder: Path, file: Path, model: str) -> None:
    paths = picture_paths(folder)
    if not paths:
        raise ValueError(f"{folder}: its splits list no pictures")
    network = load_network(model)
    with torch.inference_mode():
        batches = [feature_maps(network, paths[k : k + BATCH]) for k in range(0, len(paths), BATCH)]
    maps = torch.cat(batches).contiguous().numpy()
    partial = file.with_name(file.name + ".partial")
    try:
        with partial.open("wb") as out:
            np.save(out, maps)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    print(f"{file}: {len(maps)} maps of shape {maps.shape[1:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument(
        "--model",
        default="timm/resnet18.a1_in1k",
        help="a timm model: its name on Hugging Face, or a folder with its files",
    )
    args = parser.parse_args()
    try:
        save(args.folder, args.file, args.model)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()

"""The studies that come with the package: every file in `studies/`."""

from pathlib import Path


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parents[1] / "studies").glob("*.toml"))}

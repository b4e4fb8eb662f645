"""Draw the manual's pictures again, by running the examples on their pages.

python -m bench.pictures
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import fastrank as fr

DOCS = Path(__file__).resolve().parent.parent / "docs"
#: Each page, with the files that its examples save and the names that those have in the manual.
PICTURES = {
    "tutorial": {"winners.png": "tutorial.png"},
    "figures": {"figures.png": "figures.png", "ranks.png": "ranks.png"},
    "scale": {"scale-recall.png": "scale-recall.png", "scale-ranks.png": "scale-ranks.png"},
}


def run_examples(page: Path) -> None:
    """Run a page's Python and its study in the present folder."""
    names: dict[str, object] = {}
    blocks = re.findall(r"^```(python|py|toml)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    for language, text in blocks:
        if language != "toml":
            exec(text, names)
        else:
            Path("study.toml").write_text(text, "utf-8")
            fr.run("study.toml", "study.h5")


def main() -> None:
    """Write docs/images."""
    images = DOCS / "images"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for page, saved in PICTURES.items():
            run_examples(DOCS / f"{page}.md")
            for name, kept in saved.items():
                shutil.copyfile(name, images / kept)
        figure = Figure((12, 4.3), layout="constrained")
        left, right = figure.subplots(1, 2)
        fr.plot.rank_distribution(fr.load("figure5.h5"), log=True, ax=left)
        fr.plot.winner_map(fr.load("paper.h5"), "prevalence", "models", ax=right)
        figure.savefig(images / "readme.png")


if __name__ == "__main__":
    main()

"""Times every command on an input of the usual size and on a larger one: commands.py SHARDGEN"""

import subprocess
import sys
import tempfile
from pathlib import Path

import plans
from measure import Measure, measure, print_heading, print_row

SMALL = "-D B=4 -D D=32 -D H=4 -D V=41 -D dp=2 -D tp=2 -D T=8"
ON_PLANS = [
    "plan plan.yaml",
    "plan plan.yaml --format json",
    "plan plan.yaml --format html",
    "generate plan.yaml -o old --check",
    "diff old/plan.lock new/plan.lock",
    "diff old/plan.lock plan.yaml",
    "explain plan.yaml layers.3.h",
    f"verify plan.yaml {SMALL}",
]
ON_TENSORS = [
    "layout --mesh a=8,b={} --shape 50257,4096 SS(0,3),S(0)",
    "layout --mesh a=8,b={} --shape 50257,4096 SS(0,3),S(0) --format json",
    "reshard --mesh a=8,b={} --shape 50257,4096 P(sum),S(0) S(0),S(1)",
]


def compare(label: str, usual: Measure, larger: Measure) -> None:
    print_row(label, usual, larger, f"{larger.seconds / usual.seconds:.1f}")


def time_generate(program: Path, folder: Path) -> None:
    def generate(text: str) -> Measure:
        (folder / "plan.yaml").write_text(text)
        return measure(program, "generate", "plan.yaml", "-o", "out", cwd=folder, fresh=folder / "out")

    print_heading("`generate`, as the input grows", ["Input", "Usual", "Larger", "Time ratio"])
    for label, usual, larger in [
        ("24, then 240 layers", plans.encoder(24), plans.encoder(240)),
        ("240, then 2,400 layers", plans.encoder(240), plans.encoder(2400)),
        ("64, then 16,384 ranks", plans.encoder(), plans.encoder(mesh="dp: 1024, tp: 16")),
        ("2, then 5 mesh axes", plans.axes(2), plans.axes(5)),
        ("2, then 6 mesh axes", plans.axes(2), plans.axes(6)),
        ("500, then 5,000 pins", plans.pinned(100), plans.pinned(1000)),
        ("300, then 3,000 branches", plans.wide(300), plans.wide(3000)),
        ("1,000, then 10,000 unlike ops", plans.unrepeated(1000), plans.unrepeated(10000)),
    ]:
        compare(label, generate(usual), generate(larger))


def time_commands(program: Path, folder: Path) -> None:
    folders = [folder / "usual", folder / "larger"]
    for place, layers in zip(folders, (24, 240), strict=True):
        place.mkdir()
        (place / "plan.yaml").write_text(plans.encoder(layers))
        for options in ("-o old", "-o new -D tp=4"):
            subprocess.run([program, "generate", "plan.yaml", *options.split()], cwd=place, check=True)
    print_heading("The other commands", ["Command", "24 layers, or 64 ranks", "Ten times that", "Time ratio"])
    for command in ON_PLANS:
        usual, larger = (measure(program, *command.split(), cwd=place) for place in folders)
        compare(f"`{command.replace(SMALL, '-D ...')}`", usual, larger)
    for command in ON_TENSORS:
        usual, larger = (measure(program, *command.format(size).split()) for size in (8, 80))
        compare(f"`{command.format('N')}`", usual, larger)
    print_row("`ops`", measure(program, "ops"), "", "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_generate(Path(sys.argv[1]).resolve(), Path(scratch))
        time_commands(Path(sys.argv[1]).resolve(), Path(scratch))

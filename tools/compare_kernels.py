"""Compares the kernels that two versions of samebits generate for a fixed corpus, on every target.

`./dev kernels` runs it. The corpus is always this checkout's, so both sides compile the same calls.
"""

import argparse
import difflib
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "kernels"

TARGETS = {
    "x86_64": "llvm:x86_64-unknown-linux-gnu",
    "aarch64": "llvm:aarch64-unknown-linux-gnu",
    "sm_90": "cuda:sm_90",
    "sm_80": "cuda:sm_80",
    "gfx942": "hip:gfx942",
    "gfx1100": "hip:gfx1100",
    "metal": "metal",
    "wgsl": "wgsl",
}
EXPLAIN = "explain"


def dump(folder: Path, only: str) -> None:
    """Writes a file CASE.MODE.TARGET for each kind of text, with the samebits that Python can import."""
    sys.path += [str(ROOT), str(ROOT / "examples")]
    import samebits as sb
    from kernel_corpus import corpus

    def text_of(question: Callable[[], str]) -> str:
        try:
            return question()
        except sb.Error as error:  # Metal has no float64, for one
            refusals[type(error).__name__] += 1
            return f"{type(error).__name__}\n"

    refusals: Counter[str] = Counter()
    folder.mkdir(parents=True, exist_ok=True)
    for stale in dumped(folder, only):
        (folder / stale).unlink()
    for case in corpus():
        if only not in case.name:
            continue
        for mode in ("static", "shapeless"):
            f = sb.compile(case.function, shapeless=mode == "shapeless", donate=case.donate)
            questions = {name: partial(f.source, target) for name, target in TARGETS.items()}
            for name, question in (questions | {EXPLAIN: partial(f.explain)}).items():
                with (folder / f"{case.name}.{mode}.{name}").open("x") as file:
                    file.write(text_of(partial(question, *case.arguments)))
    refused = "".join(f"; {count} are a {name}" for name, count in refusals.items())
    print(f"{len(dumped(folder, only))} texts from {Path(sb.__file__).parent} are in {folder}{refused}")


def dumped(folder: Path, only: str) -> set[str]:
    """The files that `dump` wrote for the cases whose names contain `only`."""
    paths = (path for kind in (*TARGETS, EXPLAIN) for path in folder.glob(f"*.{kind}"))
    return {path.name for path in paths if only in path.name.rsplit(".", 2)[0]}


def diff(old: Path, new: Path, only: str, *, brief: bool) -> bool:
    """Prints how two dumps differ, and returns whether they do."""

    def lines(path: Path) -> list[str]:
        return path.read_text().splitlines(keepends=True) if path.exists() else []

    for folder in (old, new):
        if not dumped(folder, only):
            sys.exit(f"{folder} holds no kernels to compare")
    names = sorted(dumped(old, only) | dumped(new, only))
    changed = [name for name in names if lines(old / name) != lines(new / name)]
    for name in changed:
        if brief:
            print(name)
        else:
            a, b = old / name, new / name
            sys.stdout.writelines(difflib.unified_diff(lines(a), lines(b), str(a), str(b)))

    totals, changes = (Counter(name.rpartition(".")[2] for name in each) for each in (names, changed))
    for target in TARGETS:
        print(f"{target:8}{changes[target]:5} of {totals[target]} sources differ")
    print(f"{'':8}{changes[EXPLAIN]:5} of {totals[EXPLAIN]} explanations differ")
    return bool(changed)


def git(*arguments: str) -> bytes:
    result = subprocess.run(["git", "-C", ROOT, *arguments], stdout=subprocess.PIPE)
    if result.returncode != 0:
        sys.exit(f"git {' '.join(arguments)} failed")
    return result.stdout


def build(revision: str | None) -> Path:
    """The folder with the Python package of a commit, or of the working tree."""
    source = ROOT
    if revision is not None:
        commit = git("rev-parse", "--verify", "--short=12", f"{revision}^{{commit}}").decode().strip()
        source = WORK / commit
        if not source.exists():
            unpacked = source.with_suffix(".partial")
            unpacked.mkdir(parents=True, exist_ok=True)
            subprocess.run(["tar", "-x", "-C", unpacked], input=git("archive", commit), check=True)
            unpacked.rename(source)
    print(f"Building {revision or 'the working tree'}", flush=True)
    # With paths relative to each tree, ccache compiles only what differs between commits.
    environment = os.environ | ({} if revision is None else {"CCACHE_BASEDIR": str(source)})
    built = subprocess.run(
        [source / "dev", "build", "samebits_python"], env=environment, capture_output=True, text=True
    )
    if built.returncode != 0:
        sys.exit(built.stdout + built.stderr)
    return source / "build" / "dev" / "python"


def compare(old: str, new: str | None, only: str, *, brief: bool) -> bool:
    packages = {WORK / "old": build(old), WORK / "new": build(new)}
    dumps = [
        subprocess.Popen(
            [sys.executable, __file__, "dump", folder, "--only", only],
            env=os.environ | {"PYTHONPATH": str(package)},
        )
        for folder, package in packages.items()
    ]
    if any([process.wait() for process in dumps]):  # noqa: C419 (it waits for both)
        sys.exit("could not generate the kernels")
    return diff(WORK / "old", WORK / "new", only, brief=brief)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    comparing = commands.add_parser("compare", help="build two versions, dump each and show the differences")
    comparing.add_argument("old", nargs="?", default="HEAD", help="a commit; by default HEAD")
    comparing.add_argument("new", nargs="?", help="a commit; by default the working tree")
    dumping = commands.add_parser("dump", help="write the kernels of the samebits on PYTHONPATH to a folder")
    dumping.add_argument("folder", type=Path)
    diffing = commands.add_parser("diff", help="show the differences between two such folders")
    diffing.add_argument("old", type=Path)
    diffing.add_argument("new", type=Path)
    for command in (comparing, dumping, diffing):
        command.add_argument("--only", default="", metavar="TEXT", help="the cases with this in their names")
    for command in (comparing, diffing):
        command.add_argument("--brief", action="store_true", help="name what differs, without the diffs")

    options = parser.parse_args()
    if options.command == "dump":
        dump(options.folder, options.only)
        return 0
    differ = compare if options.command == "compare" else diff
    return int(differ(options.old, options.new, options.only, brief=options.brief))


if __name__ == "__main__":
    sys.exit(main())

"""Install localcast into .venv beside this file, then run the demo or the tests.

python3 bootstrap.py demo [options of the demo]
python3 bootstrap.py test [options of pytest]
python3 bootstrap.py install
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CONSTRAINTS = ROOT / "constraints.txt"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
OLDEST_PYTHON = (3, 11)


def pip(*arguments: str, quiet: bool = False) -> bool:
    command = [str(PYTHON), "-m", "pip", "install", "--quiet", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=quiet).returncode == 0


def install(extras: str) -> None:
    print(f"Installing localcast into {ROOT / '.venv'}", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    # On Linux, PyPI's torch brings gigabytes of CUDA. Look for the CPU build where pip is already
    # set to look, and then at PyTorch's own index.
    if sys.platform == "linux" and not shutil.which("nvidia-smi"):
        pin = next(line for line in CONSTRAINTS.read_text().split() if line.startswith("torch=="))
        cpu_build = ("--no-deps", f"{pin}+cpu")
        if not (pip(*cpu_build, quiet=True) or pip(*cpu_build, "--index-url", CPU_INDEX)):
            sys.exit(f"Could not get PyTorch's CPU build from {CPU_INDEX}. Check the network.")
    if not pip("--constraint", CONSTRAINTS.name, "--editable", f".{extras}"):
        sys.exit("The installation failed. See pip's message above.")


def main(task: str = "", *arguments: str) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("localcast needs Python 3.11 or newer.")
    if task not in ("demo", "test", "install"):
        sys.exit(__doc__)
    install("" if task == "demo" else "[dev]")
    if task == "demo":
        return subprocess.call([str(PYTHON), "-m", "localcast", "demo", *arguments])
    if task == "test":
        side_by_side = ["--numprocesses", "2", "--dist", "loadfile"]
        return subprocess.call([str(PYTHON), "-m", "pytest", *side_by_side, *arguments], cwd=ROOT)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

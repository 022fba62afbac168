"""Makes a conda environment where there is no conda: conda_create.py FOLDER [--no-deps] PACKAGE..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def create(folder: str, words: list[str]) -> None:
    packages = [word for word in words if word != "--no-deps"]
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    if packages != words:
        records = [record for record in records if record.name.normalized in packages]
    await install(records, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)

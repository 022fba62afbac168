"""Packs the npm package from a built site, as `npm pack` would. Usage: web_package.py SITE VERSION"""

import io
import json
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "assets/web"

# These are api.js, its worker, and all that they import. The site's other files are the page's alone.
MODULES = ["api", "gpu", "model", "remote", "storage", "worker", "adapter", "reading", "wgbench"]


def pack(site: Path, version: str) -> None:
    paths = [site / f"{name}.js" for name in MODULES] + [site / "wgbench_bg.wasm"]
    paths += [SOURCES / "types.d.ts", SOURCES / "npm/README.md", *sorted(ROOT.glob("LICENSE-*"))]
    manifest = json.loads((SOURCES / "npm/package.json").read_text(encoding="utf-8")) | {"version": version}
    files = {"package.json": json.dumps(manifest, indent=2).encode()} | {path.name: path.read_bytes() for path in paths}
    with tarfile.open(site / "wgbench.tgz", "w:gz", compresslevel=6) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    pack(Path(sys.argv[1]), sys.argv[2])

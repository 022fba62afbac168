"""Prints the records that the page shows beside a visitor's: of each device, the rows that a browser could run."""

import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def references(paths: list[Path]) -> list[Json]:
    """One record for each card, from a browser if it ran in one. A browser's record names its card in its label.

    Any other card keeps its --portable rows, or failing those its other WGSL rows, which the page labels.
    """
    by_card: dict[str, list[tuple[Path, Json]]] = {}
    for path in paths:
        record = json.loads(path.read_text(encoding="utf-8"))
        label = record["host"].get("label") if in_browser(record) else None
        by_card.setdefault(label or record["device"]["name"], []).append((path, record))
    merged = []
    for records in by_card.values():
        records = [entry for entry in records if in_browser(entry[1])] or records
        rows = [(path, record, row) for path, record in records for row in record["results"] if "rung" not in row]
        rows = [entry for entry in rows if entry[2]["backend"] == "wgpu" and entry[2]["cache"] == "cold"]
        rows = [entry for entry in rows if entry[2]["portable"] or in_browser(entry[1])] or rows
        if rows:
            results = [{key: value for key, value in row.items() if key != "samples_ms"} for _, _, row in rows]
            merged.append({"name": rows[0][0].name, "record": rows[0][1] | {"results": results}})
    return merged


def in_browser(record: Json) -> bool:
    return bool(record["device"]["api"] == "WebGPU")


if __name__ == "__main__":
    json.dump(references([Path(name) for name in sys.argv[1:]]), sys.stdout, separators=(",", ":"))

#!/usr/bin/env python3
"""Fits the cost model's costs to surveys of real GPUs, and writes assets/costs.toml. It needs no GPU.

Usage: fit_costs.py WGBENCH [SURVEY.jsonl...]    The default is every survey in scripts/surveys/.

WGBENCH must be built from this checkout: it supplies each tiling's footprint. Build it again afterwards.
"""

from __future__ import annotations

import json
import math
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Costs = dict[str, float]

ROOT = Path(__file__).resolve().parent.parent

# These are the constants of src/kernel/cost/. `check_formula` fails if the two drift apart.
BUSY_INVOCATIONS = 128
MAX_RESIDENT = 16
MAX_REGISTERS = 255
UNIT_REGISTERS = 1 << 16

# Only the order of a step's tilings matters. Their scale counts this little, and keeps the costs physical.
SCALE_WEIGHT = 0.1
# The time that is lost by taking the cheapest tiling counts this much.
LOSS_WEIGHT = 5.0
# Tilings whose prices differ by about this share count as equally likely to be taken, so that the search has a slope.
SOFTNESS = 0.04
# Every this many steps, one is held out of a second fit, to show how the model does on shapes that it has not seen.
FOLDS = 3


def price(footprint: Json, machine: Json, costs: Costs) -> float:
    """`Machine::time_us` of src/kernel/cost/time.rs, which explains it."""
    workgroup, trip = footprint["workgroup"], footprint["trip"]
    flops = (
        trip["plain_flops"]
        + costs["flops_per_shared_byte"] * trip["shared_bytes"]
        + costs["flops_per_fetched_byte"] * trip["fetched_bytes"]
        + costs["flops_per_decoded"] * trip["decoded"]
        + costs["flops_per_converted"] * trip["converted"]
        + costs["flops_per_score"] * trip["scores"]
    )
    work = flops / machine["unit_plain_flops"] + trip["matrix_flops"] / machine["unit_matrix_flops"]
    alone = math.hypot(work * max(1, BUSY_INVOCATIONS / workgroup["invocations"]), costs["wait_us"] * trip["waits"])
    ending = costs["flops_per_result"] * footprint["results"] / machine["unit_plain_flops"]

    def wave(together: int, trips: int) -> float:
        return float(costs["start_us"] + together * ending + trips * max(alone, together * work))

    by_registers = UNIT_REGISTERS // (workgroup["invocations"] * min(workgroup["registers"], MAX_REGISTERS))
    resident = max(1, min(machine["unit_shared_bytes"] // workgroup["shared_bytes"], by_registers, MAX_RESIDENT))
    each = math.ceil(footprint["workgroups"] / machine["units"])
    waves = math.ceil(each / resident) * wave(min(each, resident), footprint["trips"])
    main = math.hypot(max(waves, wave(1, footprint["most_trips"])), footprint["least_bytes"] / machine["memory_bytes"])
    launches = 1 + costs["other_launch"] * footprint["other_launches"]
    traffic = costs["other_traffic"] * footprint["other_bytes"] / machine["memory_bytes"]
    return float(main + launches * machine["launch_us"] + traffic)


def read(wgbench: str, survey: Path) -> Iterator[Json]:
    lines = subprocess.run([wgbench, "tilings", "--price", survey], check=True, stdout=subprocess.PIPE).stdout
    for step in map(json.loads, lines.splitlines()):
        step["tilings"] = [tiling for tiling in step["tilings"] if not tiling["spills"]]
        if step["tilings"]:
            yield step


def prices(step: Json, costs: Costs) -> list[float]:
    return [price(tiling["footprint"], step["machine"], costs) for tiling in step["tilings"]]


def check_formula(steps: list[Json]) -> None:
    for step in steps:
        for ours, tiling in zip(prices(step, step["machine"]["costs"]), step["tilings"]):
            if not math.isclose(ours, tiling["price_us"], rel_tol=1e-6):
                sys.exit(f"`price` gives {ours} for {step['id']}, and wgbench {tiling['price_us']}; make them agree")


def mean(values: list[float], weights: list[float]) -> float:
    return sum(value * weight for value, weight in zip(values, weights)) / sum(weights)


def badness(step: Json, costs: Costs) -> float:
    priced = [math.log(us) for us in prices(step, costs)]
    lost = [math.log(tiling["us"] / step["best_us"]) for tiling in step["tilings"]]
    errors = [ours - math.log(tiling["us"]) for ours, tiling in zip(priced, step["tilings"])]
    # A tiling that takes twice as long as the best need only be priced roughly.
    weights = [math.exp(-3 * it) for it in lost]
    offset, cheapest = mean(errors, weights), min(priced)
    misfit = sum(weight * ((it - offset) ** 2 + SCALE_WEIGHT * it**2) for it, weight in zip(errors, weights))
    return misfit + LOSS_WEIGHT * mean(lost, [math.exp((cheapest - it) / SOFTNESS) for it in priced])


def fit(steps: list[Json], costs: Costs) -> Costs:
    """Scales one cost at a time, by ever smaller factors, for as long as that helps."""
    least = sum(badness(step, costs) for step in steps)
    for factor in (2.0, 1.4, 1.15, 1.05, 1.02):
        improved = True
        while improved:
            improved = False
            for name in list(costs):
                for change in (factor, 1 / factor):
                    tried = {**costs, name: float(f"{costs[name] * change:.3g}")}
                    if (total := sum(badness(step, tried) for step in steps)) < least:
                        costs, least, improved = tried, total, True
    return costs


def loss(step: Json, costs: Costs) -> float:
    """The time of the model's first choice over that of the fastest tiling."""
    ranked = ((it["lacking_registers"], us, it["us"]) for it, us in zip(step["tilings"], prices(step, costs)))
    return float(min(ranked)[2] / step["best_us"])


def summary(ratios: list[float]) -> str:
    return f"geometric mean {statistics.geometric_mean(ratios):.3f}, from {min(ratios):.2f} to {max(ratios):.2f}"


def main(wgbench: str, *named: str) -> None:
    surveys = [Path(name) for name in named] or sorted((ROOT / "scripts/surveys").glob("*.jsonl"))
    steps = [step for survey in surveys for step in read(wgbench, survey)]
    check_formula(steps)
    # Starting from the same place each time makes the result depend on the surveys alone.
    start = {name: 8.0 if name.startswith("flops") else 1.0 for name in steps[0]["machine"]["costs"]}
    costs, held_out = fit(steps, start), []
    for fold in range(FOLDS):
        without = fit([step for index, step in enumerate(steps) if index % FOLDS != fold], start)
        held_out += [loss(step, without) for step in steps[fold::FOLDS]]

    tilings = [tiling for step in steps for tiling in step["tilings"]]
    registers = [it["footprint"]["workgroup"]["registers"] / it["registers"] for it in tilings if it["registers"]]
    lines = [
        f"Written by scripts/fit_costs.py, from {len(tilings)} times of {len(steps)} steps in "
        + ", ".join(survey.name for survey in surveys)
        + ".",
        "src/kernel/cost/time.rs says what each cost means.",
        "",
        f"The first choice's time over the fastest tiling's: {summary([loss(step, costs) for step in steps])}.",
        f"The same for steps that were held out of the fit: {summary(held_out)}.",
    ]
    if registers:
        lines.append(f"Estimated registers over the compiler's: {summary(registers)}.")
    text = "".join(f"# {line}".rstrip() + "\n" for line in lines) + "\n"
    text += "".join(f"{name} = {value}\n" for name, value in costs.items())
    (ROOT / "assets/costs.toml").write_text(text)
    print(text, end="")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])

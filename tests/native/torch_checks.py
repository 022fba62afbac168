"""Drives scripts/torch_baseline.py in a folder that holds run.json and dump.safetensors."""

import json
from pathlib import Path

import torch
import torch_baseline as baseline
from torch_workloads import gemm

assert baseline.main(["run.json"]) == 0
# The second replaces the rows of the first.
assert baseline.main(["run.json", "--append"]) == baseline.main(["run.json", "--append"]) == 0

ours, theirs = (json.loads(Path(name).read_text())["results"][0] for name in ("run.json", "run-torch.json"))
assert theirs["error"]["bound"] == ours["typical_bound"]
strict = json.loads(Path("run.json").read_text())
strict["results"][0]["typical_bound"] = 1e-12
Path("strict.json").write_text(json.dumps(strict))
assert baseline.main(["strict.json"]) == 1

Path("cut.json").write_text(Path("run.json").read_text()[:200])
Path("list.json").write_text("[]")
assert [baseline.main([name]) for name in ("cut.json", "list.json", "missing.json")] == [2, 2, 2]

dump = Path("dump.safetensors").read_bytes()
size = int.from_bytes(dump[:8], "little")
start, end = (8 + size + offset for offset in json.loads(dump[8 : 8 + size])["a"]["data_offsets"])
made = baseline.uniform({"seed": 9, "input_range": 1.0, "dtype": "f16"}, torch.device("cpu"), "a", (1, 5, 3))
assert torch.equal(made.flatten(), torch.frombuffer(bytearray(dump[start:end]), dtype=torch.float16))


plain = json.loads(Path("run.json").read_text())["results"][0]
[quantised] = baseline.run_row(plain | {"shape": plain["shape"] | {"weights": "q4_0"}}, torch.device("cpu"))
assert quantised["status"] == "skipped" and "weights" in quantised["reason"]


def one_element_off(row, make):
    work = gemm(row, make)
    right = work.kernels["matmul"]

    def wrong(*inputs):
        output = right(*inputs)
        output[0, 1, 2] += 1
        return output

    work.kernels["matmul"] = wrong
    return work


baseline.OPERATIONS["gemm"] = one_element_off
assert baseline.main(["run.json", "-o", "wrong.json"]) == 1
row = json.loads(Path("wrong.json").read_text())["results"][0]
assert row["status"] == "wrong" and "tflops" not in row

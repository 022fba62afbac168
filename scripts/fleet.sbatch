#!/usr/bin/env bash
#SBATCH --job-name=wgbench
#SBATCH --time=30
#SBATCH --cpus-per-task=1
#
# Runs wgbench once on each GPU of a Slurm job, and saves a labelled record for each in one folder.
#
#   sbatch --nodes=16 --gpus-per-node=4 scripts/fleet.sbatch [wgbench's arguments; default: run quick]
#   wgbench report results/fleet-JOBID
#
# WGBENCH      the binary, as every node sees it (default: target/release/wgbench, or else on the PATH)
# WGBENCH_OUT  a folder that every node shares (default: results/fleet-JOBID)
set -euo pipefail

refuse() {
  echo "wgbench: $*" >&2
  exit 2
}

# One task. Vulkan sees cards that Slurm did not allot, so the default adapter is never used.
# shellcheck disable=SC2317,SC2329 # srun calls it.
measure() {
  local adapter=allotted
  if [[ -z ${SLURM_STEP_GPUS:-}${SLURM_JOB_GPUS:-} ]]; then
    echo "wgbench: Slurm allotted no GPU, so this measures the software adapter; ask with --gpus-per-node" >&2
    adapter=llvmpipe
  fi
  exec "$WGBENCH" "$@" --adapter "$adapter" --label "$SLURMD_NODENAME/$SLURM_LOCALID" --output "$WGBENCH_OUT/"
}

[[ -n ${SLURM_JOB_ID:-} ]] || refuse "submit this with sbatch, such as: sbatch --nodes=2 --gpus-per-node=4 $0"
[[ -n ${WGBENCH:-} || ! -x target/release/wgbench ]] || WGBENCH=$PWD/target/release/wgbench
WGBENCH=$(command -v "${WGBENCH:-wgbench}") || refuse "the binary was not found; set WGBENCH to its path"
WGBENCH_OUT=${WGBENCH_OUT:-results/fleet-$SLURM_JOB_ID}
export WGBENCH WGBENCH_OUT
(($#)) || set -- run quick

# A card that fails must not end the tasks of the others.
step=(srun --label --export=ALL --kill-on-bad-exit=0 --wait=0)
task=(bash -c "$(declare -f measure); measure \"\$@\"" wgbench "$@")
status=0
if [[ -z ${SLURM_JOB_GPUS:-} || -n ${SLURM_GPUS_PER_TASK:-} ]]; then
  "${step[@]}" "${task[@]}" || status=$?
else
  # Nodes may have been given different numbers of GPUs, so each gets a step of its own size.
  counts=$(srun --export=ALL --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 \
    bash -c "echo \$SLURMD_NODENAME \$SLURM_GPUS_ON_NODE")
  steps=()
  while read -r node gpus; do
    "${step[@]}" --nodes=1 --nodelist="$node" --ntasks="$gpus" --ntasks-per-node="$gpus" --gpus="$gpus" --overcommit \
      --gpu-bind=per_task:1 "${task[@]}" </dev/null &
    steps+=($!)
  done <<<"$counts"
  for pid in "${steps[@]}"; do wait "$pid" || status=$?; done
fi
echo "wgbench: to see the results: wgbench report $WGBENCH_OUT"
exit "$status"

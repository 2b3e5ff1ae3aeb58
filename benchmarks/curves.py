"""Logging a training's steps beside MLflow's `log_metric`, each on a new SQLite database."""

import subprocess
import sys

from benchmarks.harness import print_header, print_row, scratch, timed
from benchmarks.peers.tools import PEERS

MLFLOW = PEERS / "mlflow/bin/python"

# Each prints its version, the CPU seconds from opening the run until all is stored, and the points it reads back.
BRANCHMARK_SCRIPT = """
import sys, time, branchmark
from importlib.metadata import version
with branchmark.track("first", git=False): pass
started = time.process_time()
with branchmark.track("timed", git=False) as run:
    for step in range(int(sys.argv[1])):
        run.log(step=step, metrics={"loss": 1 / (step + 1)})
seconds = time.process_time() - started
print(version("branchmark"), seconds, len(branchmark.curves(run)["loss"]))
"""
MLFLOW_SCRIPT = """
import sys, time, mlflow
mlflow.set_tracking_uri("sqlite:///mlflow.db")
with mlflow.start_run(): pass
started = time.process_time()
with mlflow.start_run() as run:
    for step in range(int(sys.argv[1])):
        mlflow.log_metric("loss", 1 / (step + 1), step=step, synchronous=sys.argv[2] == "wait")
mlflow.flush_async_logging()
seconds = time.process_time() - started
print(mlflow.__version__, seconds, len(mlflow.MlflowClient().get_metric_history(run.info.run_id, "loss")))
"""
TOOLS = {
    "Branchmark": (sys.executable, BRANCHMARK_SCRIPT, ""),
    "MLflow": (MLFLOW, MLFLOW_SCRIPT, "wait"),
    "MLflow, synchronous=False": (MLFLOW, MLFLOW_SCRIPT, "queue"),
}


def run(quick: bool) -> None:
    if not MLFLOW.exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", MLFLOW.parents[1]], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", MLFLOW, "mlflow"], check=True)
    steps, ours = 1000 if quick else 10_000, None
    print_header(f"{steps:,} steps", "version", "CPU seconds", "ratio")
    for name, (python, script, mode) in TOOLS.items():
        with scratch() as folder:
            quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
            version, seconds, stored = timed([python, "-c", script, steps, mode], folder, quiet).output.split()[-3:]
        if int(stored) != steps:
            raise SystemExit(f"{name} stored {stored} of {steps} points.")
        ours = ours or float(seconds)
        print_row([name, version, f"{float(seconds):.3f}", f"{float(seconds) / ours:.0f}"])

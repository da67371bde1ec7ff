#!/usr/bin/env python3
"""Gather the names of perf's metrics from the recorded machines.  Usage: make_metrics.py OUT_DIR MACHINES_DIR"""
import sys
from pathlib import Path

out, machines = map(Path, sys.argv[1:3])
for vendor, sources in {"amd": ["zen4"], "intel": ["skylake-x", "alder-lake"]}.items():
    rows = [row for source in sources for row in (machines / source / "metrics.tsv").read_text().splitlines()[1:]]
    names = sorted({row.split("\t")[0].lower() for row in rows})
    (out / f"metrics-{vendor}.txt").write_text("".join(f"{name}\n" for name in names))

#!/usr/bin/env python3
"""Write small stand-ins for /sys, one per CPU.  Usage: make_trees.py FIXTURES_DIR

Field positions and event codes follow the Linux 7.3 PMU drivers.  CPU counts and
PMU type numbers above 5 are made up: a real kernel hands those out at boot.
"""
import sys
from pathlib import Path


def pairs(text):
    return dict(word.split("=", 1) for word in text.split())


def events(text):
    """'name=EVENT[/UMASK[/more,terms]]' to the term list that sysfs shows."""
    out = {}
    for name, code in pairs(text).items():
        parts = code.split("/")
        terms = ["event=0x" + parts[0]] + ["umask=0x" + u for u in parts[1:2] if u] + parts[2:]
        out[name] = ",".join(terms)
    return out


AMD_FORMAT = pairs("event=config:0-7,32-35 umask=config:8-15 edge=config:18 inv=config:23 cmask=config:24-31")
AMD_EVENTS = ("cpu-cycles=76 instructions=c0 cache-references=60/ff cache-misses=64/09 "
              "branch-instructions=c2 branch-misses=c3 ")
AMD_L3 = dict(type=12, cpumask="0,8", format=pairs(
    "event=config:0-7 umask=config:8-15 coreid=config:42-44 enallslices=config:46 "
    "enallcores=config:47 sliceid=config:48-50 threadmask=config:56-57"))
DF_ZEN4 = dict(type=11, cpumask="0", format=pairs("event=config:0-7,32-37 umask=config:8-15,24-27"))

INTEL_FORMAT = ("event=config:0-7 umask=config:8-15 edge=config:18 pc=config:19 inv=config:23 "
                "cmask=config:24-31 offcore_rsp=config1:0-63 ldlat=config1:0-15 ")
BIG_FORMAT = INTEL_FORMAT + "frontend=config1:0-23 "
INTEL_EVENTS = ("cpu-cycles=3c instructions=c0 cache-references=2e/4f cache-misses=2e/41 "
                "branch-instructions=c4 branch-misses=c5 bus-cycles=3c/01 ")
BIG = INTEL_EVENTS + "ref-cycles=00/03 mem-loads=cd/1/ldlat=3 "
LEVEL1 = "slots=00/4 topdown-retiring=00/80 topdown-bad-spec=00/81 topdown-fe-bound=00/82 topdown-be-bound=00/83 "
GOLDEN_COVE = events(BIG + LEVEL1 + "topdown-heavy-ops=00/84 topdown-br-mispredict=00/85 "
                     "topdown-fetch-lat=00/86 topdown-mem-bound=00/87 mem-stores=cd/2 mem-loads-aux=03/82")
SKYLAKE = events(BIG + "mem-stores=d0/82 topdown-total-slots=3c/0/any=1 topdown-slots-issued=e/1 "
                 "topdown-slots-retired=c2/2 topdown-fetch-bubbles=9c/1 topdown-recovery-bubbles=d/1/cmask=1,any=1")
SKYLAKE.update({"topdown-total-slots.scale": "2", "topdown-recovery-bubbles.scale": "2"})
GRACEMONT = events(INTEL_EVENTS + "ref-cycles=00/03 mem-loads=d0/5/ldlat=3 mem-stores=d0/6 "
                   "topdown-retiring=c2/0 topdown-bad-spec=73/0 topdown-fe-bound=71/0 topdown-be-bound=74/0")


def amd(extra):
    return dict(type=4, format=AMD_FORMAT, events=events(AMD_EVENTS + extra))


def intel(fmt, evs, name, **more):
    return {"type": 4, "format": pairs(fmt), "events": evs, "caps": {"pmu_name": name, "max_precise": 3}, **more}


def imc(number):
    name = "cas_count_read"
    evs = {name: "event=0x05,umask=0xcf", name + ".scale": "6.103515625e-5", name + ".unit": "MiB"}
    return dict(type=number, cpumask="0,8", format=pairs("event=config:0-7 umask=config:8-15"), events=evs)


def arm(number, cpus):
    codes = pairs("l1d_cache_refill=03 l1d_cache=04 l1d_tlb_refill=05 inst_retired=08 br_mis_pred=10 cpu_cycles=11 "
                  "l2d_cache=16 l2d_cache_refill=17 br_retired=21 br_mis_pred_retired=22 stall_frontend=23 "
                  "stall_backend=24 dtlb_walk=34 itlb_walk=35 ll_cache_miss_rd=37")
    return dict(type=number, cpus=cpus, format=pairs("event=config:0-15 long=config1:0 rdpmc=config1:1"),
                events={name: f"event=0x00{code}" for name, code in codes.items()})


ZEN4 = amd("stalled-cycles-frontend=a9 ref-cycles=120/01")
MACHINES = {
    "zen4": ("AuthenticAMD-25-11-1", dict(cpu=ZEN4, amd_l3=AMD_L3, amd_df=DF_ZEN4)),
    "zen4-no-uncore": ("AuthenticAMD-25-11-1", dict(cpu=ZEN4)),
    "zen4-linux6.1": ("AuthenticAMD-25-11-1", dict(
        cpu=amd("stalled-cycles-frontend=87/02 stalled-cycles-backend=87/01"), amd_l3=AMD_L3, amd_df=DF_ZEN4)),
    "zen4-vm-no-pmu": ("AuthenticAMD-25-11-1", {}),
    "skylake-x": ("GenuineIntel-6-55-4", dict(cpu=intel(BIG_FORMAT + "any=config:21", SKYLAKE, "skylake"))),
    "sapphire-rapids": ("GenuineIntel-6-8F-8", dict(
        cpu=intel(BIG_FORMAT, GOLDEN_COVE, "sapphire_rapids"), uncore_imc_0=imc(20), uncore_imc_1=imc(21),
        msr=dict(type=9, format={"event": "config:0-63"}, events={"tsc": "event=0x00"}), intel_pt=dict(type=8))),
    "neoverse-n1": ("0x00000000413fd0c1", dict(armv8_pmuv3_0=arm(8, "0-15"))),
    "big-little": ("0x00000000412fd050", dict(armv8_cortex_a55=arm(8, "0-11"), armv8_cortex_a76=arm(9, "12-15"))),
    "alder-lake": ("GenuineIntel-6-97-2", dict(
        cpu_core=intel(BIG_FORMAT, GOLDEN_COVE, "alderlake_hybrid", cpus="0-11"),
        cpu_atom=intel(INTEL_FORMAT, GRACEMONT, "alderlake_hybrid", cpus="12-15", type=10))),
}


def write(path, node):
    if isinstance(node, dict):
        for name, child in node.items():
            write(path / name, child)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{node}\n")


if __name__ == "__main__":
    for machine, (cpuid, pmus) in MACHINES.items():
        write(Path(sys.argv[1]) / machine, {
            "cpuid": cpuid,
            "bus/event_source/devices": {"software": {"type": 1}, "tracepoint": {"type": 2}, **pmus},
            "devices/system/cpu": {"online": "0-15", "possible": "0-15", "present": "0-15", "smt/active": 1},
        })
    write(Path(sys.argv[1], "sapphire-rapids/kernel/tracing/events/sched/sched_switch/id"), 316)

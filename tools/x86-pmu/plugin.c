// A QEMU plugin that plays an x86 core PMU, so that Linux's own driver and `rdpmc` run. It answers
// `cpuid`, `rdmsr`, `wrmsr` and `rdpmc`.
//
// Instructions and branches are exact. Cache events come from three LRU caches that see user space
// only. Cycles and top-down slots are made up from those counts, and all other events read 0. There
// are no overflow interrupts.
//
//   kind=amd|intel|hybrid   with hybrid, vCPU 1 is an E-core
//   gp=N                    general counters
//   l2=KIB, l3=KIB          as the CPU model tells them to the guest
//   dead=1                  every event reads 0
//   llc=0                   last-level events read 0, as under KVM's event filter on AWS and GCP
#include <stdlib.h>
#include <string.h>

#include "qemu.h"

int qemu_plugin_version = QEMU_PLUGIN_VERSION;

enum { MOST_CPUS = 2, GENERAL = 8, FIXED = 4, COUNTERS = GENERAL + FIXED };
enum { LEVELS = 3, WAYS = 8, LINE = 64 };
#define COUNTER_MASK ((1ull << 48) - 1)

// What the guest has done, in user space and in the kernel.
enum { INSTRUCTIONS, BRANCHES, L1_MISSES, L2_MISSES, L3_MISSES, SOURCES };
typedef struct { u64 count[SOURCES][2]; } Seen;
// An event, as a weight for each source.
typedef struct { int of[SOURCES]; } Event;

typedef struct {
    u64 select[GENERAL], fixed_control, global_control;
    u64 value[COUNTERS], level_then[COUNTERS];
    u64 *tags[LEVELS], flushes;
    uint32_t cpuid_leaf, cpuid_subleaf;
} Pmu;

static Pmu pmus[MOST_CPUS];
static void *board;
static bool is_amd, is_hybrid, is_dead, lacks_llc;
static unsigned general = 6, cache_kib[LEVELS] = {32, 512, 8192};

// ---- Registers

enum { RAX, RBX, RCX, RDX, CR4, RIP, REGISTERS };
static __thread void *handles[MOST_CPUS][REGISTERS];
static __thread Array *buffer;

static void *handle(unsigned cpu, int which) {
    static const char *names[REGISTERS] = {"rax", "rbx", "rcx", "rdx", "cr4", "rip"};
    if (!buffer) buffer = g_byte_array_new();
    if (!handles[cpu][CR4]) {
        Array *all = qemu_plugin_get_registers();
        for (unsigned at = 0; at < all->len; at++) {
            RegisterDescriptor *found = (void *)(all->data + at * g_array_get_element_size(all));
            for (int name = 0; name < REGISTERS; name++)
                if (!strcmp(found->name, names[name])) handles[cpu][name] = found->handle;
        }
    }
    return handles[cpu][which];
}

static u64 get(unsigned cpu, int which) {
    u64 value = 0;
    void *reg = handle(cpu, which);
    qemu_plugin_read_register(reg, g_byte_array_set_size(buffer, 0));
    memcpy(&value, buffer->data, buffer->len < 8 ? buffer->len : 8);
    return value;
}

static void set(unsigned cpu, int which, u64 value) {
    void *reg = handle(cpu, which);
    memcpy(g_byte_array_set_size(buffer, 8)->data, &value, 8);
    qemu_plugin_write_register(reg, buffer);
}

// ---- Events

#define EVENT(...) ((Event){{__VA_ARGS__}})
#define NOTHING EVENT(0)
#define ONLY(source) EVENT([source] = 1)
#define CYCLES EVENT([INSTRUCTIONS] = 1, [L1_MISSES] = 20)
#define L2_HITS EVENT([L1_MISSES] = 1, [L2_MISSES] = -1)
#define L3_HITS EVENT([L2_MISSES] = 1, [L3_MISSES] = -1)
// Of four slots a cycle, each instruction retires one. A branch wastes one and leaves one empty, and
// the backend has the rest.
#define SLOTS EVENT([INSTRUCTIONS] = 4, [L1_MISSES] = 80)
#define ISSUED EVENT([INSTRUCTIONS] = 1, [BRANCHES] = 1)
#define BACKEND EVENT([INSTRUCTIONS] = 3, [BRANCHES] = -2, [L1_MISSES] = 80)

static Event amd_event(unsigned code, unsigned mask) {
    switch (code) {
    case 0x76: return CYCLES;
    case 0xc0: case 0xc1: return ONLY(INSTRUCTIONS);
    case 0xc2: return ONLY(BRANCHES);
    case 0x60: return ONLY(L1_MISSES);
    case 0x64: return ONLY(L2_MISSES);
    case 0x43: return mask == 1 ? L2_HITS : mask == 2 ? L3_HITS : mask & 1 ? ONLY(L1_MISSES) : ONLY(L3_MISSES);
    case 0xaa: return ISSUED;
    case 0x1a0: return mask == 0x01 ? ONLY(BRANCHES) : mask == 0x1e ? BACKEND : NOTHING;
    default: return NOTHING;
    }
}

static Event intel_event(unsigned code, unsigned mask) {
    switch (code << 8 | mask) {
    case 0x3c00: return CYCLES;
    case 0xc000: case 0xc202: return ONLY(INSTRUCTIONS);
    case 0xc400: case 0x9c01: return ONLY(BRANCHES);
    case 0xd108: return ONLY(L1_MISSES);
    case 0xd102: return L2_HITS;
    case 0xd104: return lacks_llc ? NOTHING : L3_HITS;
    case 0x2e4f: return lacks_llc ? NOTHING : ONLY(L2_MISSES);
    case 0x2e41: case 0xd120: case 0xd180: return lacks_llc ? NOTHING : ONLY(L3_MISSES);
    case 0xa401: return SLOTS;
    case 0xa402: return BACKEND;
    case 0x0e01: return ISSUED;
    // Top-down's corrections, which are small and never 0.
    case 0x0d01: case 0x0d10: case 0xad10: return ONLY(L3_MISSES);
    default: return NOTHING;
    }
}

// What a counter would have seen since boot, as it is now programmed.
static u64 level(unsigned cpu, unsigned counter) {
    Pmu *pmu = &pmus[cpu];
    Event event;
    bool counts[2];
    if (counter < GENERAL) {
        u64 select = pmu->select[counter];
        unsigned code = select & 0xff, mask = select >> 8 & 0xff;
        bool is_enabled = select >> 22 & 1 && (is_amd || pmu->global_control >> counter & 1);
        event = is_amd ? amd_event(code | (select >> 24 & 0xf00), mask) : intel_event(code, mask);
        counts[0] = is_enabled && select >> 16 & 1;
        counts[1] = is_enabled && select >> 17 & 1;
    } else {
        unsigned fixed = counter - GENERAL;
        unsigned rings = pmu->global_control >> (32 + fixed) & 1 ? pmu->fixed_control >> 4 * fixed : 0;
        event = fixed == 0 ? ONLY(INSTRUCTIONS) : CYCLES;
        counts[0] = rings & 2;
        counts[1] = rings & 1;
    }
    Seen *seen = qemu_plugin_scoreboard_find(board, cpu);
    u64 sum = 0;
    for (int ring = 0; ring < 2; ring++)
        for (int source = 0; counts[ring] && !is_dead && source < SOURCES; source++)
            sum += event.of[source] * seen->count[source][ring];
    return sum;
}

// Brings each counter up to date, or after a change of its programming only notes its new level.
static void catch_up(unsigned cpu, bool adds) {
    Pmu *pmu = &pmus[cpu];
    for (unsigned counter = 0; counter < COUNTERS; counter++) {
        u64 now = level(cpu, counter);
        if (adds) pmu->value[counter] = (pmu->value[counter] + now - pmu->level_then[counter]) & COUNTER_MASK;
        pmu->level_then[counter] = now;
    }
}

// ---- Caches

// Whether the level held the line. Either way the line is then its set's most recent.
static bool touch(Pmu *pmu, int cache, u64 line) {
    u64 sets = cache_kib[cache] * 1024 / LINE / WAYS, tag = line | pmu->flushes << 44;
    u64 *ways = &pmu->tags[cache][line % sets * WAYS];
    int at = 0;
    while (at < WAYS - 1 && ways[at] != tag) at++;
    bool is_hit = ways[at] == tag;
    memmove(ways + 1, ways, at * sizeof *ways);
    ways[0] = tag;
    return is_hit;
}

static void on_access(unsigned cpu, uint32_t info, u64 address, void *unused) {
    for (int cache = 0; cache < LEVELS && !touch(&pmus[cpu], cache, address / LINE); cache++)
        ((Seen *)qemu_plugin_scoreboard_find(board, cpu))->count[L1_MISSES + cache][0]++;
}

// It empties all the caches, which spares decoding its address.
static void on_clflush(unsigned cpu, void *unused) { pmus[cpu].flushes++; }

// ---- Instructions that reach the PMU

// NULL for a register that is QEMU's own business.
static u64 *msr(unsigned cpu, uint32_t number) {
    static u64 capabilities;
    Pmu *pmu = &pmus[cpu];
    if (is_amd) return number - 0xc0010200 < 12 ? &(number & 1 ? pmu->value : pmu->select)[(number & 0xf) / 2] : NULL;
    if (number - 0x186 < GENERAL) return &pmu->select[number - 0x186];
    if (number - 0xc1 < GENERAL) return &pmu->value[number - 0xc1];
    if (number - 0x4c1 < GENERAL) return &pmu->value[number - 0x4c1];
    if (number - 0x309 < FIXED) return &pmu->value[GENERAL + number - 0x309];
    if (number == 0x38d) return &pmu->fixed_control;
    if (number == 0x38f) return &pmu->global_control;
    capabilities = 1 << 13; // Counters can be written at their full width.
    return number == 0x345 ? &capabilities : NULL;
}

// Puts the value in EDX:EAX and skips the two-byte instruction. That leaves the flags undefined.
static void answer(unsigned cpu, u64 value, void *pc) {
    set(cpu, RAX, (uint32_t)value);
    set(cpu, RDX, value >> 32);
    // Blocks are shared between mappings, so only the place of `pc` in its page holds.
    u64 rip = get(cpu, RIP);
    qemu_plugin_set_pc(rip + (((u64)pc - rip) & 0xfff) + 2);
}

static void on_wrmsr(unsigned cpu, void *pc) {
    u64 *reg = msr(cpu, get(cpu, RCX));
    if (!reg) return;
    catch_up(cpu, true);
    *reg = get(cpu, RDX) << 32 | (uint32_t)get(cpu, RAX);
    catch_up(cpu, false);
}

static void on_rdmsr(unsigned cpu, void *pc) {
    u64 *reg = msr(cpu, get(cpu, RCX));
    if (!reg) return;
    catch_up(cpu, true);
    answer(cpu, *reg, pc);
}

// Where it does not answer, QEMU raises the fault that a CPU would.
static void on_rdpmc(unsigned cpu, void *pc) {
    uint32_t number = get(cpu, RCX);
    bool is_allowed = (int64_t)pc < 0 || get(cpu, CR4) >> 8 & 1;
    bool is_fixed = !is_amd && number - (1 << 30) < FIXED;
    if (!is_allowed || (number >= general && !is_fixed)) return;
    catch_up(cpu, true);
    answer(cpu, pmus[cpu].value[is_fixed ? GENERAL + number % FIXED : number], pc);
}

static void before_cpuid(unsigned cpu, void *unused) {
    pmus[cpu].cpuid_leaf = get(cpu, RAX);
    pmus[cpu].cpuid_subleaf = get(cpu, RCX);
}

static void after_cpuid(unsigned cpu, void *unused) {
    uint32_t leaf = pmus[cpu].cpuid_leaf;
    if (is_amd) {
        if (leaf == 0x80000001) set(cpu, RCX, get(cpu, RCX) | 1 << 23); // PerfCtrExtCore
    } else if (leaf == 1) {
        set(cpu, RCX, get(cpu, RCX) | 1 << 15); // PDCM
    } else if (leaf == 7 && pmus[cpu].cpuid_subleaf == 0 && is_hybrid) {
        set(cpu, RDX, get(cpu, RDX) | 1 << 15); // Hybrid
    } else if (leaf == 0xa) {
        // Version 4, with 48-bit counters and three fixed ones. Linux adds two to a P-core's number.
        set(cpu, RAX, 4 | (is_hybrid ? general - 2 : general) << 8 | 48 << 16 | 7 << 24);
        set(cpu, RBX, 0);
        set(cpu, RCX, 0);
        set(cpu, RDX, 3 | 48 << 5);
    } else if (leaf == 0x1a) {
        set(cpu, RAX, is_hybrid ? (cpu == 1 ? 0x20 : 0x40) << 24 : 0); // The core's type
    }
}

// ---- Translation

static const uint8_t *after_prefixes(const uint8_t *b) {
    while (*b == 0x2e || *b == 0x3e || *b == 0xf2 || *b == 0xf3 || (*b & 0xf0) == 0x40) b++;
    return b;
}

static bool is_branch(const uint8_t *b) {
    bool is_conditional = (b[0] & 0xf0) == 0x70 || (b[0] == 0x0f && (b[1] & 0xf0) == 0x80);
    bool is_indirect = b[0] == 0xff && (b[1] >> 3 & 7) - 2u < 4;
    return is_conditional || is_indirect || b[0] == 0xe8 || b[0] == 0xe9 || b[0] == 0xeb || b[0] == 0xc3;
}

static void count(void *instruction, int source, bool is_kernel) {
    Cell cell = {board, sizeof(u64) * (2 * source + is_kernel)};
    qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(instruction, INLINE_ADD, cell, 1);
}

static void translate(void *block, void *unused) {
    bool follows_cpuid = false;
    for (size_t at = 0; at < qemu_plugin_tb_n_insns(block); at++) {
        void *instruction = qemu_plugin_tb_get_insn(block, at);
        uint8_t bytes[18] = {0};
        qemu_plugin_insn_data(instruction, bytes, 15);
        const uint8_t *opcode = after_prefixes(bytes);
        u64 pc = qemu_plugin_insn_vaddr(instruction);
        // Code below 4 GiB is the firmware's or the boot loader's, and may not be 64-bit.
        bool is_kernel = pc >> 63, is_64_bit = pc >> 32;
        count(instruction, INSTRUCTIONS, is_kernel);
        if (is_branch(opcode)) count(instruction, BRANCHES, is_kernel);
        if (!is_64_bit) continue;
#define ON(callback, flags) qemu_plugin_register_vcpu_insn_exec_cb(instruction, callback, flags, (void *)pc)
        if (!is_kernel) qemu_plugin_register_vcpu_mem_cb(instruction, on_access, NO_REGISTERS, LOADS_AND_STORES, NULL);
        if (!is_kernel && opcode[0] == 0x0f && opcode[1] == 0xae && opcode[2] < 0xc0 && (opcode[2] >> 3 & 7) == 7)
            ON(on_clflush, NO_REGISTERS);
        if (follows_cpuid) ON(after_cpuid, WRITES_REGISTERS);
        int second = bytes[0] == 0x0f ? bytes[1] : 0;
        if (second == 0x30) ON(on_wrmsr, READS_REGISTERS);
        if (second == 0x32) ON(on_rdmsr, WRITES_PC);
        if (second == 0x33) ON(on_rdpmc, WRITES_PC);
        if ((follows_cpuid = second == 0xa2)) ON(before_cpuid, READS_REGISTERS);
    }
}

int qemu_plugin_install(u64 id, void *info, int argc, char **argv) {
    for (int at = 0; at < argc; at++) {
        const char *argument = argv[at];
        is_amd |= !strcmp(argument, "kind=amd");
        is_hybrid |= !strcmp(argument, "kind=hybrid");
        is_dead |= !strcmp(argument, "dead=1");
        lacks_llc |= !strcmp(argument, "llc=0");
        if (!strncmp(argument, "gp=", 3)) general = atoi(argument + 3);
        if (!strncmp(argument, "l2=", 3)) cache_kib[1] = atoi(argument + 3);
        if (!strncmp(argument, "l3=", 3)) cache_kib[2] = atoi(argument + 3);
    }
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        for (int cache = 0; cache < LEVELS; cache++)
            pmus[cpu].tags[cache] = calloc(cache_kib[cache] * 1024 / LINE, sizeof(u64));
    board = qemu_plugin_scoreboard_new(sizeof(Seen));
    qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
    return 0;
}

// The parts of QEMU 11.1's plugin interface, and of GLib, that the plugin uses. Debian's package has
// no header for them.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QEMU_PLUGIN_VERSION 7

typedef uint64_t u64;
// Both GArray and GByteArray.
typedef struct { uint8_t *data; unsigned len; } Array;
// One u64 in each vCPU's entry of a scoreboard.
typedef struct { void *board; size_t offset; } Cell;
typedef struct { void *handle; const char *name; } RegisterDescriptor;
typedef void OnInstruction(unsigned cpu, void *data);
typedef void OnAccess(unsigned cpu, uint32_t info, u64 address, void *data);

enum { NO_REGISTERS, READS_REGISTERS, WRITES_REGISTERS, WRITES_PC };
enum { INLINE_ADD };
enum { LOADS_AND_STORES = 3 };

Array *g_byte_array_new(void);
Array *g_byte_array_set_size(Array *, unsigned);
unsigned g_array_get_element_size(Array *);

Array *qemu_plugin_get_registers(void);
bool qemu_plugin_read_register(void *handle, Array *);
bool qemu_plugin_write_register(void *handle, Array *);
void qemu_plugin_set_pc(u64);
void *qemu_plugin_scoreboard_new(size_t);
void *qemu_plugin_scoreboard_find(void *board, unsigned cpu);
size_t qemu_plugin_tb_n_insns(void *block);
void *qemu_plugin_tb_get_insn(void *block, size_t index);
size_t qemu_plugin_insn_data(void *instruction, void *bytes, size_t length);
u64 qemu_plugin_insn_vaddr(void *instruction);
void qemu_plugin_register_vcpu_tb_trans_cb(u64 id, void (*)(void *block, void *data), void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(void *instruction, OnInstruction *, int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(void *instruction, int operation, Cell, u64);
void qemu_plugin_register_vcpu_mem_cb(void *instruction, OnAccess *, int flags, int kinds, void *data);

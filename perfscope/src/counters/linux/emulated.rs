//! Runs the real `rdpmc` code with no PMU: the instruction faults, and a handler plays the CPU.

use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

use super::page::{Control, Value};

const RDPMC: [u8; 2] = [0x0f, 0x33];
const REGISTERS: [u64; 3] = [1_000, (1 << 48) - 5, 40];

static EXECUTED: AtomicU64 = AtomicU64::new(0);
/// A page that "the kernel" rewrites during the next `rdpmc`.
static MOVING: AtomicPtr<Control> = AtomicPtr::new(std::ptr::null_mut());

extern "C" fn emulate(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
    // SAFETY: the kernel passes the interrupted context, whose instruction pointer is readable, and
    // the test keeps `MOVING` alive.
    unsafe {
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        if *(registers[libc::REG_RIP as usize] as *const [u8; 2]) != RDPMC {
            libc::abort();
        }
        let value = REGISTERS[registers[libc::REG_RCX as usize] as usize];
        registers[libc::REG_RAX as usize] = (value & 0xffff_ffff) as i64;
        registers[libc::REG_RDX as usize] = (value >> 32) as i64;
        registers[libc::REG_RIP as usize] += 2;
        if let Some(page) = MOVING.swap(std::ptr::null_mut(), Relaxed).as_ref() {
            page.lock.fetch_add(2, Relaxed);
            page.index.store(3, Relaxed);
            page.offset.store(7_000, Relaxed);
        }
    }
    EXECUTED.fetch_add(1, Relaxed);
}

fn page(index: u32, offset: u64) -> Control {
    let page = Control::default();
    page.index.store(index, Relaxed);
    page.offset.store(offset, Relaxed);
    page.time_enabled.store(90, Relaxed);
    page.time_running.store(60, Relaxed);
    page.capabilities.store(1 << 2, Relaxed);
    page.pmc_width.store(48, Relaxed);
    page
}

#[test]
fn rdpmc_follows_the_page() {
    // SAFETY: the handler has the signature that `SA_SIGINFO` asks for, and is put back below.
    let previous = unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = emulate as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGSEGV, &action, &mut previous);
        previous
    };
    let count = |page: &Control| page.read().map(|value| value.count);

    assert_eq!(page(1, 5).read(), Some(Value { count: 1_005, time_enabled: 90, time_running: 60 }));
    assert_eq!(count(&page(2, 100)), Some(95), "a 48-bit register is signed");

    let mut moving = page(1, 5);
    MOVING.store(&raw mut moving, Relaxed);
    assert_eq!(count(&moving), Some(7_040), "a rewritten page is read again, register and all");
    assert_eq!(EXECUTED.load(Relaxed), 4);

    let forbidden = page(1, 5);
    forbidden.capabilities.store(0, Relaxed);
    assert_eq!((count(&forbidden), count(&page(0, 5))), (None, None));
    assert_eq!(EXECUTED.load(Relaxed), 4, "without leave, the instruction never runs");

    // SAFETY: this is the action that was there.
    unsafe { libc::sigaction(libc::SIGSEGV, &previous, std::ptr::null_mut()) };
}

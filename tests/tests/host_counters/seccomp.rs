//! Seccomp filters, which a test's own child puts on itself.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use perfscope_tests::{Met, Need};

fn has_action(action: &str) -> Met {
    let actions = std::fs::read_to_string("/proc/sys/kernel/seccomp/actions_avail");
    let found = actions.is_ok_and(|actions| actions.split_whitespace().any(|each| each == action));
    Need::Kernel.check(found, &format!("the seccomp action `{action}`"))
}

pub fn filters() -> Met {
    has_action("kill_process")
}

pub fn notifications() -> Met {
    has_action("user_notif")
}

fn instruction(code: u32, k: u32, skip_if_false: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k }
}

/// Filters the calling thread. It allocates nothing, so it may run between `fork` and `exec`.
fn install(filter: &mut [sock_filter], flags: libc::c_ulong) -> io::Result<i32> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` describes `filter`, and both outlive the calls.
    let result = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64);
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as i32) }
}

/// Answers `perf_event_open` with `action`, as a container's runtime does, and allows the rest.
pub fn on_perf_event_open(action: u32) -> io::Result<()> {
    let mut filter = [
        instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0), // The call's number.
        instruction(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_perf_event_open as u32, 1),
        instruction(BPF_RET | BPF_K, action, 0),
        instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    install(&mut filter, 0).map(drop)
}

#[derive(Default)]
struct Watch {
    /// 0 until the filter is installed.
    listener: AtomicI32,
    is_counting: AtomicBool,
    calls: Mutex<BTreeMap<i64, u64>>,
}

impl Watch {
    /// Counts each system call, then lets it go ahead.
    fn supervise(&self) {
        while self.listener.load(SeqCst) == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
        let listener = self.listener.load(SeqCst);
        loop {
            // SAFETY: it holds only integers, and the kernel wants it zeroed.
            let mut request: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: `request` is the type that this ioctl writes.
            if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) } != 0 {
                return;
            }
            if self.is_counting.load(SeqCst) {
                *self.calls.lock().unwrap().entry(request.data.nr.into()).or_default() += 1;
            }
            let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
            let response = libc::seccomp_notif_resp { id: request.id, val: 0, error: 0, flags };
            // SAFETY: `response` is the type that this ioctl reads.
            unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
        }
    }
}

/// How often `work` makes each system call, by number. The thread stays filtered for good, so it
/// must not be the one that ends the process.
pub fn system_calls_of(work: impl FnOnce()) -> BTreeMap<i64, u64> {
    let watch = Arc::new(Watch::default());
    let supervisor = Arc::clone(&watch);
    std::thread::spawn(move || supervisor.supervise());

    let mut filter = [instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0)];
    let listener = install(&mut filter, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER).unwrap();
    watch.listener.store(listener, SeqCst);
    watch.is_counting.store(true, SeqCst);
    work();
    watch.is_counting.store(false, SeqCst);
    watch.calls.lock().unwrap().clone()
}

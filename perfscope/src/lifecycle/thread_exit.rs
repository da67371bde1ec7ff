//! Running code when a thread ends.

pub type Hook = Box<dyn FnOnce()>;

/// Tells whether `hook` will run. If not, it is leaked.
///
/// A key's destructor runs after Rust's, which may hold scopes, and not at all when the process
/// exits, so that the main thread is still there for the report.
#[cfg(posix)]
pub fn at_thread_exit(hook: Hook) -> bool {
    use std::sync::OnceLock;

    unsafe extern "C" fn run(hook: *mut std::ffi::c_void) {
        // SAFETY: it is the box that was stored below, and libc hands it over once.
        unsafe { Box::from_raw(hook.cast::<Hook>())() };
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let create = || {
        let mut key = 0;
        // SAFETY: `key` is writable, and `run` fits the values that are stored.
        (unsafe { libc::pthread_key_create(&mut key, Some(run)) } == 0).then_some(key)
    };
    let key = *KEY.get().unwrap_or_else(|| {
        let _gate = crate::sync::fork_gate();
        KEY.get_or_init(create)
    });
    let hook = Box::into_raw(Box::new(hook));
    // SAFETY: the key is valid. What it held before is from before a fork, and is left alone.
    key.is_some_and(|key| unsafe { libc::pthread_setspecific(key, hook.cast()) } == 0)
}

/// Tells whether `hook` will run. If not, it is leaked.
#[cfg(not(posix))]
pub fn at_thread_exit(hook: Hook) -> bool {
    use std::cell::Cell;
    use std::mem::ManuallyDrop;

    struct Held(Cell<Option<Hook>>);
    impl Drop for Held {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(|hook| hook());
        }
    }
    thread_local! {
        static HELD: Held = const { Held(Cell::new(None)) };
    }
    let hook = ManuallyDrop::new(hook);
    HELD.try_with(|held| held.0.set(Some(ManuallyDrop::into_inner(hook)))).is_ok()
}

//! After an uncaught `KeyboardInterrupt`, Python kills itself with SIGINT and runs no `atexit` hook of
//! libc's. It does run those of its own.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::profile::Program;

/// It takes the loader's lock, so not under the fork gate.
pub fn at_interpreter_exit(program: &Program, hook: extern "C" fn()) {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    // A program that only embeds Python may go on after the interpreter has ended.
    let is_extension = program.library.is_some() && program.name.starts_with("python");
    if !is_extension || INSTALLED.swap(true, Relaxed) {
        return;
    }
    type AtExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    // SAFETY: that is the function's type in Python's stable ABI, and a null pointer is `None`. It
    // only adds the hook to an array, and our library stays loaded.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, c"Py_AtExit".as_ptr());
        if let Some(at_exit) = std::mem::transmute::<*mut libc::c_void, Option<AtExit>>(address) {
            at_exit(hook);
        }
    }
}

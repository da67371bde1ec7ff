//! The shared library that holds this code, if it is not in the program's own file.

use std::path::PathBuf;

pub struct Library {
    pub path: PathBuf,
    /// Where its first byte is mapped.
    #[cfg_attr(not(perf), allow(dead_code, reason = "only the ELF build id needs it"))]
    pub(super) base: usize,
}

impl Library {
    /// Finds the library, and keeps it loaded until the process ends: our threads, signal handlers
    /// and thread destructors would otherwise run unmapped code after `dlclose`.
    ///
    /// It takes the loader's lock, so it must run on the program's thread, which may hold that lock
    /// already, and outside the fork gate.
    #[cfg(posix)]
    pub fn pin() -> Option<Self> {
        use std::ffi::{CStr, OsStr, c_void};
        use std::os::unix::ffi::OsStrExt;

        // A static program has no loader to ask.
        if cfg!(target_feature = "crt-static") {
            return None;
        }
        let file_at = |address: *const c_void| {
            // SAFETY: all zeros is a valid `Dl_info`, and the address is only looked up.
            unsafe {
                let mut info: libc::Dl_info = std::mem::zeroed();
                (libc::dladdr(address as _, &mut info) != 0 && !info.dli_fname.is_null())
                    .then_some(info)
            }
        };
        let ours = file_at(Self::pin as *const c_void)?;
        #[cfg(target_os = "linux")]
        // SAFETY: `getauxval` only reads the process's own vector.
        if file_at(unsafe { libc::getauxval(libc::AT_PHDR) } as _)?.dli_fbase == ours.dli_fbase {
            return None;
        }
        // SAFETY: the name is the loader's own string, and the file is loaded already, so no
        // constructor runs. The handle is never closed, which keeps the library's count above 0.
        let name = unsafe {
            libc::dlopen(ours.dli_fname, libc::RTLD_LAZY);
            CStr::from_ptr(ours.dli_fname)
        };
        let path = OsStr::from_bytes(name.to_bytes()).into();
        // Elsewhere we cannot tell the program's own file from a library.
        cfg!(target_os = "linux").then_some(Self { path, base: ours.dli_fbase as usize })
    }

    #[cfg(not(posix))]
    pub fn pin() -> Option<Self> {
        #[cfg(windows)]
        {
            const PIN_BY_ADDRESS: u32 = 1 | 4;
            #[link(name = "kernel32")]
            unsafe extern "system" {
                fn GetModuleHandleExW(flags: u32, address: *const u16, module: *mut usize) -> i32;
            }
            // SAFETY: with these flags the address is only looked up, and `module` is writable.
            unsafe { GetModuleHandleExW(PIN_BY_ADDRESS, Self::pin as *const u16, &mut 0) };
        }
        None
    }
}

//! Page faults on demand.

use std::ptr;

/// Anonymous memory in which the first write to each page is exactly one fault.
pub struct FreshPages {
    base: *mut u8,
    page_size: usize,
    touched: usize,
    /// All that `touch` has caused.
    pub faults: u64,
}

impl FreshPages {
    const PAGES: usize = 4096;

    pub fn new() -> Self {
        // SAFETY: `sysconf` has no preconditions.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (length, access) = (Self::PAGES * page_size, libc::PROT_READ | libc::PROT_WRITE);
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping at an address of the kernel's choice overlaps nothing.
        let base = unsafe { libc::mmap(ptr::null_mut(), length, access, kind, -1, 0) };
        assert_ne!(base, libc::MAP_FAILED);
        // SAFETY: the range is our mapping. This fails only where there are no huge pages.
        unsafe { libc::madvise(base, length, libc::MADV_NOHUGEPAGE) };
        let mut pages = Self { base: base.cast(), page_size, touched: 0, faults: 0 };
        // The code of `touch` may itself need faulting in.
        pages.touch(1);
        pages.faults = 0;
        pages
    }

    /// Makes room for `count` more faults, so that no scope need hold this system call.
    pub fn reserve(&mut self, count: usize) {
        if self.touched + count > Self::PAGES {
            let length = self.touched * self.page_size;
            // SAFETY: the range is within our mapping, and nothing refers to its contents.
            assert_eq!(unsafe { libc::madvise(self.base.cast(), length, libc::MADV_DONTNEED) }, 0);
            self.touched = 0;
        }
    }

    #[inline(never)]
    pub fn touch(&mut self, count: usize) {
        assert!(self.touched + count <= Self::PAGES);
        for page in self.touched..self.touched + count {
            // SAFETY: the assertion keeps the page within our mapping.
            unsafe { self.base.add(page * self.page_size).write_volatile(1) };
        }
        self.touched += count;
        self.faults += count as u64;
    }
}

impl Drop for FreshPages {
    fn drop(&mut self) {
        // SAFETY: the range is our mapping, and nothing refers to it.
        unsafe { libc::munmap(self.base.cast(), Self::PAGES * self.page_size) };
    }
}

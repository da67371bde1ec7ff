//! What each experiment starts from: the variant to run, and the same input every time.

/// The one of `variants` that the first argument names. Otherwise it exits with the choices.
pub fn variant<T: Copy>(variants: &[(&str, T)]) -> T {
    let asked = std::env::args().nth(1).unwrap_or_default();
    let found = variants.iter().find(|(name, _)| name.eq_ignore_ascii_case(asked.trim()));
    found.map(|&(_, value)| value).unwrap_or_else(|| {
        let names: Vec<&str> = variants.iter().map(|&(name, _)| name).collect();
        eprintln!("give one of: {}", names.join(", "));
        std::process::exit(2)
    })
}

/// xorshift64, from a fixed seed.
pub struct Random(u64);

impl Default for Random {
    fn default() -> Self {
        Self(0x9e37_79b9_7f4a_7c15)
    }
}

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % limit
    }
}

//! The vendors' event names. They are text in the program's file, and are not touched until a
//! name is no generic one. `tables/README.md` says where they come from.

use super::cpu::Vendor;

macro_rules! table {
    ($file:expr) => {{
        #[cfg(feature = "vendor-events")]
        let text = include_str!(concat!("../../tables/", $file));
        #[cfg(not(feature = "vendor-events"))]
        let text = "";
        text
    }};
}

macro_rules! models {
    ($($model:literal)*) => { &[$(($model, table!(concat!($model, ".tsv")))),*] };
}

pub static MODELS: &[(&str, &str)] = models!(
    "zen1" "zen2" "zen3" "zen4" "zen5" "zen6"
    "skylake" "skylake-x" "cascadelake-x" "icelake" "icelake-x" "tigerlake"
    "sapphire-rapids" "emerald-rapids" "granite-rapids" "alder-lake" "meteor-lake"
);

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub name: &'static str,
    pub pmu: &'static str,
    /// For the PMU's `format` files: `event=0x64,umask=0x8`.
    pub terms: &'static str,
}

impl Row {
    pub fn is_core(&self) -> bool {
        self.pmu.starts_with("cpu")
    }

    /// A hybrid model with its E-cores off or absent has one PMU, named `cpu`.
    pub fn is_for(&self, pmu: &str) -> bool {
        self.pmu == pmu || (self.pmu, pmu) == ("cpu_core", "cpu")
    }
}

/// Sorted by name.
pub fn rows(model: Option<&str>) -> Vec<Row> {
    let table = MODELS.iter().find(|(name, _)| Some(*name) == model);
    let row = |line: &'static str| {
        let mut cells = line.split('\t');
        Some(Row { name: cells.next()?, pmu: cells.next()?, terms: cells.next()? })
    };
    table.into_iter().flat_map(|(_, text)| text.lines().filter_map(row)).collect()
}

/// The models that have an event of this name.
pub fn models_with(name: &str) -> Vec<&'static str> {
    let start = format!("{name}\t");
    let has_it = |text: &str| text.lines().any(|line| line.starts_with(&start));
    MODELS.iter().filter(|(_, text)| has_it(text)).map(|(model, _)| *model).collect()
}

/// Whether perf has a formula of this name, for `perf stat -M`.
pub fn is_metric(vendor: Vendor, name: &str) -> bool {
    let names = match vendor {
        Vendor::Zen => table!("metrics-amd.txt"),
        Vendor::Intel => table!("metrics-intel.txt"),
        Vendor::Arm | Vendor::Other => return false,
    };
    names.lines().any(|metric| metric == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_sorted_for_the_binary_search() {
        for (model, text) in MODELS {
            let rows = rows(Some(model));
            assert_eq!(rows.len(), text.lines().count(), "{model}");
            assert!(rows.is_sorted_by_key(|row| row.name), "{model}");
        }
    }
}

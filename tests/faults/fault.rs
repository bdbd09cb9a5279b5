//! A fault as its YAML describes it. README.md has the keys.

use std::{collections::BTreeMap, fs, path::Path};

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub name: String,
    pub on: Ground,
    #[serde(default)]
    pub quick: bool,
    #[serde(default)]
    pub healthy: bool,
    pub make: String,
    pub alert: BTreeMap<String, String>,
    pub names: Vec<String>,
    #[serde(default)]
    pub never: Vec<String>,
    pub gone: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ground {
    Host,
    HostWithoutRoot,
    Cluster,
}

impl Fault {
    pub fn is_in_a_cluster(&self) -> bool {
        self.on == Ground::Cluster
    }
}

pub fn read(file: &Path) -> Vec<Fault> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let faults: Vec<Fault> =
        serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    for fault in &faults {
        assert!(!fault.names.is_empty(), "`{}` needs `names`", fault.name);
    }
    faults
}

/// The names, sizes and ports of one run of a fault.
pub struct Draw(BTreeMap<String, String>);

impl Draw {
    pub fn new(fault: &Fault, seed: u64) -> Self {
        let own_seed = fault.name.bytes().fold(seed, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
        let mut random = fastrand::Rng::with_seed(own_seed);
        let mut drawn = BTreeMap::new();
        for name in ["NAME", "OTHER", "DECOY"] {
            let syllable =
                |_| [random.choice(b"bdfgklmnprstvz"), random.choice(b"aeiou")].map(|byte| char::from(*byte.unwrap()));
            drawn.insert(name.into(), (0..4).flat_map(syllable).collect());
        }
        for (name, range) in [("PORT", 2000..5000), ("OTHER_PORT", 20_000..30_000), ("MIB", 20..60), ("COUNT", 20..60)]
        {
            drawn.insert(name.into(), random.u32(range).to_string());
        }
        Self(drawn)
    }

    /// A fault that recurs has the same names, and seldom the same sizes.
    pub fn with_other_sizes(mut self, run: usize) -> Self {
        self.0
            .entry("MIB".into())
            .and_modify(|size| *size = (20 + (size.parse::<usize>().unwrap() + 7 * run) % 40).to_string());
        self
    }

    /// Takes in the `NAME=value` lines that a script printed.
    pub fn learn(&mut self, printed: &str) {
        let pairs = printed.lines().filter_map(|line| line.split_once('='));
        let own =
            pairs.filter(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
        self.0.extend(own.map(|(name, value)| (name.into(), value.into())));
    }

    pub fn fill(&self, text: &str) -> String {
        // `$OTHER_PORT` before `$OTHER`.
        self.0.iter().rev().fold(text.into(), |text: String, (name, value)| text.replace(&format!("${name}"), value))
    }

    pub fn as_bash(&self) -> String {
        self.0.iter().map(|(name, value)| format!("export {name}='{value}'\n")).collect()
    }
}

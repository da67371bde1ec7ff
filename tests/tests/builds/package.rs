//! A user's package, made of the fixtures and built by a cargo of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use perfscope_tests::{Child, Outcome};
use serde_json::Value;

pub const CARGO: &str = env!("CARGO");
const TESTS: &str = env!("CARGO_MANIFEST_DIR");
/// The first build compiles every dependency.
const BUILD_TIMEOUT: Duration = Duration::from_secs(1200);

pub struct Package {
    name: String,
    folder: PathBuf,
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixtures")
}

pub fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{TESTS}/fixtures/{name}.rs")).unwrap()
}

/// The source without the library, and with each other line where it was.
pub fn unannotated(source: &str) -> String {
    let kept = source.lines().map(|line| if line.contains("perfscope") { "//" } else { line });
    kept.flat_map(|line| [line, "\n"]).collect()
}

impl Package {
    /// Each test needs its own `name`, as nextest runs them at once.
    pub fn new(name: &str, edition: &str) -> Self {
        let package = Self { name: name.to_owned(), folder: root().join(name) };
        let library = Path::new(TESTS).join("../perfscope");
        let manifest = format!(
            r#"package = {{ name = "{name}", edition = "{edition}" }}
            dependencies = {{ async-trait = "0.1", perfscope = {{ path = {library:?} }} }}
            profile.dev.debug = false
            [workspace]
            "#
        );
        // With our versions, everything needed is already downloaded.
        let lock = fs::read_to_string(format!("{TESTS}/../Cargo.lock")).unwrap();
        package.file("Cargo.toml", &manifest).file("Cargo.lock", &lock)
    }

    /// An unchanged file is left alone, so that cargo need not build again.
    pub fn file(self, path: &str, text: &str) -> Self {
        let path = self.folder.join(path);
        if fs::read_to_string(&path).ok().as_deref() != Some(text) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self
    }

    pub fn program(self, name: &str, source: &str) -> Self {
        let folder = format!("src/bin/{}", self.binary(name));
        self.file(&format!("{folder}/main.rs"), source)
            .file(&format!("{folder}/support.rs"), &fixture("support"))
    }

    /// All packages' binaries end up in one folder.
    pub fn binary(&self, program: &str) -> String {
        format!("{}_{program}", self.name)
    }

    pub fn cargo(&self, arguments: &[&str]) -> Child {
        let child = Child::program("env").arg(CARGO).timeout(BUILD_TIMEOUT);
        child.env("CARGO_TARGET_DIR", root().join("target")).configure(|command| {
            command.args(arguments).current_dir(&self.folder).env("CARGO_NET_OFFLINE", "true");
            command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        })
    }

    #[track_caller]
    pub fn build(self, options: &[&str]) -> Self {
        self.cargo(&[&["build"], options].concat()).run().succeeded();
        self
    }

    pub fn start(&self, program: &str) -> Child {
        Child::program(self.built(&self.binary(program)))
    }

    pub fn built(&self, file: &str) -> PathBuf {
        root().join("target/debug").join(file)
    }

    /// The name and line of each warning about `program`, from cargo's JSON messages.
    pub fn warnings(&self, outcome: &Outcome, program: &str) -> Vec<(String, u64)> {
        let messages = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap());
        let warning = |entry: Value| {
            let message = &entry["message"];
            let spans = message["spans"].as_array()?;
            let line =
                spans.iter().find(|span| span["is_primary"] == true)?["line_start"].as_u64()?;
            let is_wanted = entry["target"]["name"] == self.binary(program);
            is_wanted.then_some((message["code"]["code"].as_str()?.to_owned(), line))
        };
        messages.filter_map(warning).collect()
    }
}

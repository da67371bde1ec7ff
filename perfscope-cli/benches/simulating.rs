//! What `--simulate` costs on the synthesis example, beside plain Callgrind with the same simulators.
//!
//! ```sh
//! cargo bench -p perfscope-cli --bench simulating -- [CIRCUITS [ROUNDS]]
//! ```

use std::process::{Command, Stdio};
use std::time::Instant;

const CIRCUITS: u32 = 4;
const ROUNDS: u32 = 3;

fn example() -> String {
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--release", "-p", "perfscope-examples", "--example", "synthesis"]);
    let output = build.arg("--message-format=json").stderr(Stdio::inherit()).output().unwrap();
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let mut paths =
        messages.filter_map(|message| Some(message.ok()?["executable"].as_str()?.to_owned()));
    paths.next().expect("the example did not build")
}

fn seconds(words: &[&str]) -> f64 {
    let start = Instant::now();
    let output = Command::new(words[0]).args(&words[1..]).env_remove("PERFSCOPE").output().unwrap();
    assert!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
    start.elapsed().as_secs_f64()
}

fn main() {
    let mut numbers = std::env::args().skip(1).filter(|word| word != "--bench");
    let [circuits, rounds] = [CIRCUITS, ROUNDS].map(|usual| {
        numbers.next().map_or(usual, |word| word.parse().expect("give CIRCUITS and ROUNDS"))
    });
    let (example, circuits) = (example(), circuits.to_string());
    let program = [&*example, &circuits];
    println!("{:12}  {:>9}  {:>10}  ratio in each round", "events", "Callgrind", "--simulate");
    for (events, simulators) in [("default", "yes"), ("instructions", "no")] {
        let [caches, branches] =
            ["cache", "branch"].map(|kind| format!("--{kind}-sim={simulators}"));
        let plain = [
            "valgrind",
            "--tool=callgrind",
            &caches,
            &branches,
            "--I1=32768,8,64",
            "--D1=32768,8,64",
            "--LL=8388608,16,64",
            "--callgrind-out-file=/dev/null",
        ];
        let ours = [env!("CARGO_BIN_EXE_perfscope"), "run", "--simulate", "-e", events];
        let round = |_| [&plain[..], &ours].map(|prefix| seconds(&[prefix, &program].concat()));
        let rounds: Vec<[f64; 2]> = (0..rounds).map(round).collect();
        let [plain, ours] = [0, 1]
            .map(|side| rounds.iter().map(|round| round[side]).sum::<f64>() / rounds.len() as f64);
        let ratios: Vec<String> =
            rounds.iter().map(|[plain, ours]| format!("{:.2}", ours / plain)).collect();
        println!("{events:12}  {plain:>7.1} s  {ours:>8.1} s  {}", ratios.join(" "));
    }
}

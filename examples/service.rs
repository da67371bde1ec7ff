//! A tokio service whose handler computes, waits, and computes again.
//!
//! ```sh
//! PERFSCOPE=1 cargo run --release --example service
//! ```
//!
//! The requests overlap and move between workers. Each is charged for its own polls alone, so its
//! CPU time is the 4 ms that it computes, and the wait shows only in its latency.

use std::time::Duration;

use cpu_time::ThreadTime;
use perfscope::perfscope;
use tokio::task::JoinSet;

pub const REQUESTS: u32 = 100;
pub const PARSE: Duration = Duration::from_millis(1);
pub const DATABASE: Duration = Duration::from_millis(50);
pub const RENDER: Duration = Duration::from_millis(3);

/// Goes by the thread's CPU clock, so the amount is the same on a busy machine.
fn burn(cpu_time: Duration) {
    let start = ThreadTime::now();
    while start.elapsed() < cpu_time {
        std::hint::spin_loop();
    }
}

#[perfscope]
async fn handle_request() {
    burn(PARSE);
    tokio::time::sleep(DATABASE).await;
    burn(RENDER);
}

#[tokio::main(worker_threads = 2)]
pub async fn main() {
    let requests: JoinSet<()> = (0..REQUESTS).map(|_| handle_request()).collect();
    println!("{} requests served", requests.join_all().await.len());
}

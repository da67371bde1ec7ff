//! An HTTP service on loopback that has only `tracing` spans, and a client for it.
//!
//! ```sh
//! PERFSCOPE=1 cargo run --release --example service
//! ```
//!
//! Two faults are planted. One request waits far longer than the rest, and `/upload` leaks its buffer.

use std::alloc::System;
use std::hint::black_box;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use cpu_time::ThreadTime;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tracing::{Instrument, info_span, instrument};
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOC: perfscope::Alloc<System> = perfscope::Alloc::new(System);

pub const ROUTES: [&str; 3] = ["/search", "/report", "/upload"];
pub const REQUESTS: usize = 600;
const CLIENTS: usize = 4;
pub const SLOW_REQUEST: usize = 417;
pub const SLOW_QUERY: Duration = Duration::from_millis(400);
const QUERY: Duration = Duration::from_millis(2);
pub const RENDER: Duration = Duration::from_millis(1);
pub const UPLOAD_BYTES: usize = 160_000;

#[instrument(skip_all)]
async fn query(id: usize) {
    tokio::time::sleep(if id == SLOW_REQUEST { SLOW_QUERY } else { QUERY }).await;
}

/// It goes by the thread's CPU clock, so the amount is the same on a busy machine.
#[instrument]
fn render() {
    let (start, _page) = (ThreadTime::now(), black_box(vec![0_u8; 4 * UPLOAD_BYTES]));
    while start.elapsed() < RENDER {
        std::hint::spin_loop();
    }
}

async fn handle(route: &str, id: usize) {
    match route {
        "/search" => query(id).await,
        "/report" => {
            query(id).await;
            // The span is made here and entered on another thread, and still stands under the request.
            let span = info_span!("blocking");
            _ = tokio::task::spawn_blocking(move || span.in_scope(render)).await;
        }
        _ => _ = black_box(vec![1_u8; UPLOAD_BYTES].leak()),
    }
}

/// Answers one request such as `GET /search?id=7 HTTP/1.0`.
async fn serve(mut stream: TcpStream) -> io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let target = request.split(' ').nth(1).and_then(|target| target.split_once("?id="));
    let (route, id) = target.ok_or(io::ErrorKind::InvalidData)?;
    let id = id.parse().map_err(io::Error::other)?;
    handle(route, id).instrument(info_span!("request", route, id)).await;
    stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n").await
}

/// Gives the number of good answers.
fn client(address: SocketAddr, first_id: usize) -> io::Result<usize> {
    let ask = |id: usize| {
        let (mut stream, mut answer) = (std::net::TcpStream::connect(address)?, String::new());
        stream.write_all(
            format!("GET {}?id={id} HTTP/1.0\r\n\r\n", ROUTES[id % ROUTES.len()]).as_bytes(),
        )?;
        stream.read_to_string(&mut answer)?;
        Ok(usize::from(answer.contains("200 OK")))
    };
    (first_id..REQUESTS).step_by(CLIENTS).map(ask).sum()
}

#[tokio::main(worker_threads = 2)]
pub async fn main() -> io::Result<()> {
    tracing_subscriber::registry().with(perfscope::layer().label("route").note("id")).init();

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream));
        }
    });
    let clients: [_; CLIENTS] =
        std::array::from_fn(|first| std::thread::spawn(move || client(address, first)));
    let served: io::Result<usize> = clients.into_iter().map(|client| client.join().unwrap()).sum();
    println!("{} requests served", served?);
    Ok(())
}

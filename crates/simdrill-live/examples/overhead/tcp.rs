//! The TCP proxy beside a direct connection, in front of a server that echoes.

use super::{ProxyProcess, Result, latency};
use simdrill_live::Injector;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

static PIECE: [u8; 64 << 10] = [b'x'; 64 << 10];
const PIECES: usize = 8 << 10;
const ROUNDS: usize = 5;

pub(super) fn measure() -> Result {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let upstream = listener.local_addr()?;
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || echo(stream));
        }
    });
    let proxy = ProxyProcess::start("tcp", upstream)?;
    println!("TCP proxy memory, idle: {:.1} MB", proxy.megabytes()?);
    latency("TCP proxy", [upstream, proxy.address], "PING\r\n", "\r\n")?;
    let mut best = [0.0_f64; 2];
    for _ in 0..ROUNDS {
        for (best, address) in best.iter_mut().zip([upstream, proxy.address]) {
            *best = best.max(megabytes_a_second(address)?);
        }
    }
    println!(
        "TCP proxy: {:.0} MB/s each way, and {:.0} direct",
        best[1], best[0]
    );
    memory(&proxy)
}

fn echo(mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = PIECE;
    loop {
        match stream.read(&mut buffer)? {
            0 => return Ok(()),
            length => stream.write_all(&buffer[..length])?,
        }
    }
}

fn megabytes_a_second(address: SocketAddr) -> Result<f64> {
    let (mut reader, start) = (TcpStream::connect(address)?, Instant::now());
    let mut writer = reader.try_clone()?;
    thread::spawn(move || (0..PIECES).try_for_each(|_| writer.write_all(&PIECE)));
    let mut buffer = PIECE;
    (0..PIECES).try_for_each(|_| reader.read_exact(&mut buffer))?;
    Ok((PIECES * PIECE.len()) as f64 / 1e6 / start.elapsed().as_secs_f64())
}

/// Every place is taken by a caller who goes on sending.
fn memory(proxy: &ProxyProcess) -> Result {
    proxy.start_blackhole("")?;
    let held = (0..Injector::HOLD_MAX).map(|_| TcpStream::connect(proxy.address));
    let mut held = held.collect::<io::Result<Vec<_>>>()?;
    for mebibytes in 1..=4 {
        for stream in &mut held {
            (0..16).try_for_each(|_| stream.write_all(&PIECE))?;
        }
        proxy.post("renew", "")?;
        thread::sleep(Duration::from_millis(200));
        if mebibytes % 2 == 0 {
            println!(
                "TCP proxy memory, {} held and each has sent {mebibytes} MiB: {:.1} MB",
                held.len(),
                proxy.megabytes()?
            );
        }
    }
    Ok(())
}

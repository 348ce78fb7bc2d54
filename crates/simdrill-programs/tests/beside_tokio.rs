//! Programs and tokio nodes meet on one TCP, in a sealed run.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

use simdrill_programs::{Program, ProgramNodes};
use simdrill_tokio::TokioNodes;
use simdrill_tokio::net::TcpListener;
use tokio::io::AsyncWriteExt;

#[test]
fn a_shell_script_reads_from_a_tokio_server_by_its_name() {
    simdrill_tokio::sweep(0..3, |sim| {
        sim.network().set_unreliable(0.1);
        sim.tokio_node("server", async |_| {
            let listener = TcpListener::bind("0.0.0.0:80").await.unwrap();
            while let Ok((mut stream, peer)) = listener.accept().await {
                stream
                    .write_all(format!("hello {}", peer.ip()).as_bytes())
                    .await
                    .unwrap();
            }
        });
        let client = sim.program(
            "client",
            Program::new(["bash", "-c", "cat < /dev/tcp/server/80"]).client(),
        );
        let report = sim.run();
        assert_eq!(client.output(), "hello 10.0.0.2");
        report
    });
}

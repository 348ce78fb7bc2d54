//! Servers as Debian ships them. Each must answer rightly, and give one digest twice.
//!
//! They are ignored unless asked for, since they need the packages that each names.

use simdrill::{Fault, Sim, secs};
use simdrill_programs::{Program, ProgramNodes};

/// What the client prints, where `fault` strikes the server for a second, ten seconds in.
fn answers(server: Program, fault: fn(&str) -> Fault, client: Program) -> String {
    let run = || {
        let mut sim = Sim::new(1);
        sim.program("server", server.clone());
        let client = sim.program("client", client.clone().client());
        sim.inject(fault("server").at(secs(10)).lasting(secs(1)));
        (sim.run().unwrap().digest(), client.output())
    };
    let first = run();
    assert_eq!(run(), first);
    first.1
}

/// A client with a function `ask`, which sends a text to the server's port and prints the answer.
fn talking(port: u16, script: &str) -> Program {
    let ask = format!(
        "ask() {{ exec 3<> /dev/tcp/server/{port}; printf \"$1\" >&3; timeout 1 cat <&3; }}"
    );
    Program::new(["bash", "-c", &format!("{ask}; ({script}) | tr -d '\\r'")])
}

#[test]
#[ignore = "needs postgresql"]
fn postgres_keeps_a_committed_row_through_a_crash() {
    let script = "PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH
        if [ ! -d data ]; then
            initdb --no-sync -A trust data && echo 'host all all all trust' >> data/pg_hba.conf && sync
        fi
        exec postgres -D data -k /tmp -h 0.0.0.0";
    let client = "sleep 1; psql -qh server postgres -c 'create table t as select 42 as a'
        sleep 20; psql -Ath server postgres -c 'select a from t'";
    let [server, client] = [script, client].map(|script| Program::new(["sh", "-c", script]));
    assert_eq!(answers(server.ready(5432), Fault::crash, client), "42\n");
}

#[test]
#[ignore = "needs nginx"]
fn nginx_serves_a_file_through_its_own_proxy_before_and_after_a_kill() {
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let configuration = format!(
        "daemon off; worker_processes 2; pid pid; events {{}}
        http {{ {paths} access_log off; sendfile on; server {{
            listen 80; root /node; location = / {{ proxy_pass http://localhost/page; }}
        }} }}"
    );
    let server = Program::new("/usr/sbin/nginx -e stderr -p /node -c nginx.conf".split(' '));
    let server = server
        .file("nginx.conf", configuration)
        .file("page", "hello\n")
        .ready(80);
    let client = talking(
        80,
        r"for pause in 15 0; do ask 'GET / HTTP/1.0\r\n\r\n' | tail -1; sleep $pause; done",
    );
    assert_eq!(answers(server, Fault::kill, client), "hello\nhello\n");
}

#[test]
#[ignore = "needs memcached"]
fn memcached_expires_an_item_by_the_virtual_clock() {
    let client = talking(
        11211,
        r"ask 'set k 0 600 1\r\nv\r\n'; sleep 590; ask 'get k\r\n'; sleep 20; ask 'get k\r\n'",
    );
    let output = answers(
        Program::new(["memcached"]).ready(11211),
        Fault::pause,
        client,
    );
    assert_eq!(output, "STORED\nVALUE k 0 1\nv\nEND\nEND\n");
}

#[test]
#[ignore = "needs nats-server"]
fn nats_delivers_a_message_before_and_after_a_crash() {
    let client = talking(
        4222,
        r"for pause in 15 0; do ask 'CONNECT {}\r\nSUB s 1\r\nPUB s 2\r\nhi\r\n' | tail -2; sleep $pause; done",
    );
    let server = Program::new([
        "/usr/sbin/nats-server",
        "--jetstream",
        "--store_dir",
        "{dir}",
    ])
    .ready(4222);
    assert_eq!(
        answers(server, Fault::crash, client),
        "MSG s 1 2\nhi\n".repeat(2)
    );
}

#[test]
#[ignore = "needs musl-tools"]
fn a_static_musl_program_resolves_names_in_a_thread() {
    let source = r#"
        #include <arpa/inet.h>
        #include <netdb.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        void *resolve(void *name) {
            struct addrinfo *found;
            if (getaddrinfo(name, 0, 0, &found)) return "unknown";
            return inet_ntoa(((struct sockaddr_in *) found->ai_addr)->sin_addr);
        }
        int main(void) {
            pthread_t thread;
            void *address;
            sleep(20);
            pthread_create(&thread, 0, resolve, "server");
            pthread_join(thread, &address);
            printf("%s %ld ", (char *) address, time(0));
            puts(resolve("nobody"));
        }"#;
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("main.c"), source).unwrap();
    let compiled = std::process::Command::new("musl-gcc")
        .args(["-static", "main.c"])
        .current_dir(&directory)
        .status();
    assert!(compiled.unwrap().success());
    let client = Program::new(["/built/a.out"]).share(directory.path(), "/built");
    assert_eq!(
        answers(Program::new(["sleep", "100"]), Fault::pause, client),
        "10.0.0.1 1767225620 unknown\n"
    );
}

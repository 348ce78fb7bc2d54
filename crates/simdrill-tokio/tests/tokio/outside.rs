//! A tokio node's code that its runtime does not run: native handlers and tasks, and destructors.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;

use simdrill::{FailureKind, Fault, Node, Sweep, ms, secs};
use simdrill_tokio::net::UdpSocket;
use simdrill_tokio::{Seal, TokioNodes, sweep};
use tokio::time::sleep;

use crate::fixture::{Double, Note, OnDrop, assert_fails};

/// Cleans up as connection pools do.
fn pool() -> OnDrop<impl FnMut()> {
    OnDrop(|| {
        tokio::spawn(sleep(ms(1)));
        simdrill_tokio::send("client", &Note);
    })
}

#[test]
fn a_destructor_in_a_handler_may_spawn_at_a_crash_and_at_the_end() {
    let servers: [fn(&Node); 2] = [
        |node| {
            let captured = pool();
            node.serve(async move |Double(_)| {
                let _held = (&captured, pool());
                pending().await
            });
        },
        |_| {
            let captured = pool();
            simdrill_tokio::serve(move |Double(_)| {
                let (_captured, held) = (&captured, pool());
                async move {
                    let _held = held;
                    pending().await
                }
            });
        },
    ];
    for (serve, crashes) in servers
        .into_iter()
        .flat_map(|serve| [(serve, true), (serve, false)])
    {
        for seal in [Seal::new(), Seal::off()] {
            seal.assert(&Sweep::new(0..1), |sim| {
                sim.tokio_node("server", async move |node| serve(&node));
                let control = sim.control();
                sim.client("client", async move |node| {
                    let mut notes = node.inbox::<Note>();
                    assert!(node.call("server", &Double(1), ms(20)).await.is_err());
                    if crashes {
                        control.crash("server");
                        control.restart("server");
                        node.sleep(ms(20)).await;
                    }
                    assert!(notes.try_recv().is_none(), "the dead send nothing");
                });
                sim.run()
            });
        }
    }
}

#[test]
fn a_native_handler_of_a_tokio_node_has_its_runtime_timers_and_sockets() {
    sweep(0..2, |sim| {
        let has_cleaned_up = Rc::new(Cell::new(false));
        let flag = has_cleaned_up.clone();
        sim.tokio_node("server", async move |node| {
            let (flag, clock) = (flag.clone(), node.clone());
            node.serve(async move |Double(n)| {
                let _guard = OnDrop(|| {
                    let flag = flag.clone();
                    tokio::task::spawn_local(async move { flag.set(true) });
                });
                let start = clock.now();
                sleep(secs(1)).await;
                assert!((secs(1)..ms(1_002)).contains(&(clock.now() - start + ms(1))));
                UdpSocket::bind("0.0.0.0:7").await.unwrap();
                2 * n
            });
        });
        sim.client("client", async move |node| {
            node.sleep(ms(5)).await;
            assert_eq!(node.call("server", &Double(2), secs(2)).await, Ok(4));
            assert!(has_cleaned_up.get());
        });
        sim.run()
    });
}

#[test]
fn a_native_node_beside_a_tokio_node_still_has_no_runtime() {
    assert_fails(FailureKind::Panic, &["no reactor"], |sim| {
        sim.tokio_node("server", async |node| drop(node.spawn(async {})));
        sim.inject(Fault::crash("server").at(ms(1)));
        sim.client("native", async |node| {
            node.sleep(ms(1)).await;
            node.spawn(async { drop(tokio::spawn(async {})) }).await;
        });
        sim.run()
    });
}

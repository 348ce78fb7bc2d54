use serde::{Deserialize, Serialize};
use simdrill::{Request, ms};
use std::cell::Cell;

#[derive(Debug, Serialize, Deserialize)]
struct Add(u64);

impl Request for Add {
    const NAME: &str = "Add";
    type Reply = u64;
}

#[test]
#[should_panic(expected = "lose reply #1 from server to client")]
fn a_retried_add_counts_once() {
    simdrill::sweep(0..1_000, |sim| {
        sim.network().set_unreliable(0.1);
        sim.network().set_delay(ms(1), ms(20));
        sim.node("server", async |node| {
            let total = Cell::new(0);
            node.serve(async move |Add(n)| {
                total.set(total.get() + n);
                total.get()
            });
        });
        sim.client("client", async |node| {
            let total = loop {
                if let Ok(total) = node.call("server", &Add(1), ms(100)).await {
                    break total;
                }
            };
            assert_eq!(total, 1);
        });
        sim.run()
    });
}

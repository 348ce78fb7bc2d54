//! `bench-sweep JOBS SEEDS` sweeps 100 retried calls under chaos, and prints how many seeds it ran.

use serde::{Deserialize, Serialize};
use simdrill::{Chaos, Profile, Request, Sweep, ms, secs};

#[derive(Debug, Serialize, Deserialize)]
struct Double(u64);

impl Request for Double {
    const NAME: &str = "Double";
    type Reply = u64;
}

fn main() {
    let number = |position| {
        let argument = std::env::args().nth(position);
        argument
            .and_then(|text| text.parse().ok())
            .expect("expected JOBS SEEDS")
    };
    let (jobs, seeds): (u64, u64) = (number(1), number(2));
    let report = Sweep::new(0..seeds).jobs(jobs as usize).run(|sim| {
        sim.chaos(Chaos::new(Profile::Standard, secs(1)));
        sim.node("server", async |node| node.serve(async |Double(n)| 2 * n));
        sim.client("client", async |node| {
            for n in 0..100 {
                while node.call("server", &Double(n), ms(100)).await != Ok(2 * n) {}
            }
        });
        sim.run()
    });
    assert!(report.is_pass(), "{report}");
    println!("{}", report.seeds());
}

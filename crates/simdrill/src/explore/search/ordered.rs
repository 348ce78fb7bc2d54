//! Runs jobs on many threads, and hands their results back in the order of the jobs.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

/// Its methods are called in the same order for any number of threads.
pub(in crate::explore) trait Source {
    type Job: Send + Sync;
    type Result: Send;

    /// None if no job can be made until another result is in.
    fn next(&mut self) -> Option<Self::Job>;

    /// False if no further result is wanted.
    fn take(&mut self, job: &Self::Job, result: Self::Result) -> bool;
}

/// `work` may decline a job, which ends them all. Each thread is made by `builder`, and with one job there is none.
pub(in crate::explore) fn run_in_order<S: Source>(
    source: &mut S,
    threads: usize,
    builder: impl Fn() -> thread::Builder,
    work: impl Fn(&S::Job) -> Option<S::Result> + Sync,
) {
    type Reply<R> = mpsc::Sender<thread::Result<Option<R>>>;
    let (submit, queue) = mpsc::channel::<(Arc<S::Job>, Reply<S::Result>)>();
    let (queue, is_over) = (Mutex::new(queue), AtomicBool::new(false));
    let serve = || {
        let next = || queue.lock().ok()?.recv().ok();
        while let Some((job, reply)) = next().filter(|_| !is_over.load(Relaxed)) {
            // Nobody listens once the search is over.
            _ = reply.send(catch_unwind(AssertUnwindSafe(|| work(&job))));
        }
    };
    thread::scope(|scope| {
        // Moved in, so that a panic here also lets the threads go.
        let submit = submit;
        let (mut pending, mut spawned) = (VecDeque::new(), 0);
        loop {
            while let Some(job) = source.next() {
                let (job, (reply, result)) = (Arc::new(job), mpsc::channel());
                // If the system refuses more threads, those that exist do all the work.
                if threads > 1 && spawned < threads.min(pending.len() + 1) {
                    spawned += usize::from(builder().spawn_scoped(scope, serve).is_ok());
                }
                let is_sent = spawned > 0 && submit.send((job.clone(), reply)).is_ok();
                pending.push_back((job, is_sent.then_some(result)));
            }
            let Some((job, result)) = pending.pop_front() else {
                break;
            };
            let result = result.map_or_else(
                || work(&job),
                |result| {
                    let result = result.recv().expect("every job is answered");
                    result.unwrap_or_else(|panic| resume_unwind(panic))
                },
            );
            if result.is_none_or(|result| !source.take(&job, result)) {
                break;
            }
        }
        is_over.store(true, Relaxed);
    });
}

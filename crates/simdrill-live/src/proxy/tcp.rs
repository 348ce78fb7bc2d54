//! Any protocol in which a caller asks and a server answers, such as Redis's or PostgreSQL's.
//!
//! An exchange stands for a request. It begins with the caller's first byte since the server last
//! spoke, and ends with the first byte of the reply.
//!
//! Invariant: a connection that has lost bytes never carries another. Its two ends would no longer
//! agree on which reply answers which request, so it is reset.

use super::caller::{Intake, Outlet};
use super::gate::{Gate, Work};
use super::inbox::{End, Inbox};
use super::paced;
use crate::inject::{ABANDONED_MAX, Fate, Harm, Hold, Meter, Outcome, Pace};
use crate::network::Stream;
use crate::upstream::InUse;
use http::{HeaderMap, Method};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{future::pending, io, pin::pin, time::Duration};
use tokio::io::{AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf, sink};
use tokio::time::{Instant, sleep, timeout};

/// Nothing marks the end of a reply, so a slowed one is over once the server pauses for this long.
const REPLY_PAUSE: Duration = Duration::from_millis(10);
/// How long a server's close in place of a reply waits for the caller's own close.
const GOODBYE_WITHIN: Duration = Duration::from_millis(50);
/// A drain closes a connection that has been idle for this long.
const DRAIN_IDLE: Duration = Duration::from_secs(1);

type Caller = Inbox<Intake>;
type Server = Inbox<ReadHalf<Stream>>;

/// The caller's connection must be reset.
struct Broken;

/// What the two directions of a connection share.
#[derive(Default)]
struct Turn(Mutex<Awaited>);

#[derive(Default)]
enum Awaited {
    #[default]
    Request,
    /// It has no meter if its caller has given up, and it has been counted as that.
    Reply(Option<Meter>, Option<Harm>),
    /// The server has closed without a reply, which is no failure if the caller was leaving too.
    Goodbye(Meter),
    /// The caller is to hear no more.
    Nothing,
}

pub(super) async fn serve(reader: Intake, mut to_caller: Box<dyn Outlet>, gate: Gate) {
    if relay(Inbox::new(reader), &mut to_caller, gate)
        .await
        .is_err()
    {
        to_caller.reset();
    }
}

async fn relay(
    mut caller: Caller,
    to_caller: &mut Box<dyn Outlet>,
    gate: Gate,
) -> Result<(), Broken> {
    let Ok(upstream) = gate.upstream.connect(false).await else {
        admit(&gate).0.finish(Outcome::Error);
        return Err(Broken);
    };
    let in_use = gate.upstream.in_use();
    let ((reader, mut to_server), turn) = (tokio::io::split(upstream), Turn::default());
    let mut replies = pin!(pass_replies(Inbox::new(reader), to_caller, &turn, &in_use));
    let mut requests = pin!(pass_requests(
        &mut caller,
        &mut to_server,
        &turn,
        &in_use,
        gate.clone()
    ));
    // Either end may close its half and still read.
    tokio::select! {
        biased;
        sent = &mut requests => {
            sent?;
            timeout(ABANDONED_MAX, replies).await.unwrap_or(Err(Broken))
        }
        received = &mut replies => {
            received?;
            timeout(ABANDONED_MAX, requests).await.unwrap_or(Ok(()))
        }
    }
}

async fn pass_requests(
    caller: &mut Caller,
    server: &mut WriteHalf<Stream>,
    turn: &Turn,
    in_use: &InUse<'_>,
    mut gate: Gate,
) -> Result<(), Broken> {
    loop {
        tokio::select! {
            biased;
            has_more = caller.fill() => if !has_more { break },
            () = async { gate.drain_begun().await; sleep(DRAIN_IDLE).await } => {
                if turn.is_callers() { break } else { continue }
            }
        }
        if turn.is_callers() {
            let (meter, fate, work) = admit(&gate);
            let mut meter = Some(meter);
            let harm = match fate {
                Fate::Served => None,
                Fate::Spoiled(harm) => Some(harm),
                Fate::Delayed(mut hold) => {
                    let _injected = meter.as_ref().and_then(Meter::injected);
                    caller.watching(&mut meter, hold.over()).await;
                    None
                }
                Fate::Reset | Fate::Failed(_) => return broken(meter, Outcome::Error),
                Fate::Blackholed(hold) => {
                    return mute(caller, &mut sink(), turn, hold, meter).await;
                }
                Fate::Unanswered(hold) => {
                    work.done().await;
                    return mute(caller, server, turn, hold, meter).await;
                }
            };
            caller.watching(&mut meter, work.done()).await;
            *turn.lock() = Awaited::Reply(meter, harm);
        }
        in_use.note_request();
        // If the server has stopped reading, its last words and its close are still to be passed on.
        if server.write_all_buf(&mut caller.bytes).await.is_err() {
            return Ok(());
        }
    }
    // Last words, such as PostgreSQL's goodbye, expect no reply. A caller who gives up waits first.
    let awaited = turn.end();
    match awaited {
        Awaited::Goodbye(meter) => meter.finish(Outcome::Ok),
        Awaited::Reply(Some(meter), None) if caller.end == Some(End::Prompt) => {
            meter.finish(Outcome::Ok)
        }
        Awaited::Reply(_, None) => {}
        other => *turn.lock() = other,
    }
    let _ = server.shutdown().await;
    match caller.end {
        Some(End::Broken) => Err(Broken),
        _ => Ok(()),
    }
}

/// Lets the caller hear nothing until it leaves or the hold is over. What it sends goes `to`.
async fn mute(
    caller: &mut Caller,
    to: &mut (impl AsyncWrite + Unpin),
    turn: &Turn,
    mut hold: Hold,
    meter: Option<Meter>,
) -> Result<(), Broken> {
    *turn.lock() = Awaited::Nothing;
    let caller_left = async {
        loop {
            if to.write_all_buf(&mut caller.bytes).await.is_err() {
                caller.bytes.clear();
            }
            if !caller.fill().await {
                return;
            }
        }
    };
    tokio::select! {
        biased;
        () = caller_left => {}
        () = hold.over() => {}
    }
    broken(meter, Outcome::DeadlineExceeded)
}

async fn pass_replies(
    mut server: Server,
    caller: &mut Box<dyn Outlet>,
    turn: &Turn,
    in_use: &InUse<'_>,
) -> Result<(), Broken> {
    loop {
        let has_more = !server.bytes.is_empty() || server.fill().await;
        if has_more {
            in_use.note_reply();
        }
        let (mut meter, harm) = match turn.end() {
            Awaited::Nothing if has_more => {
                server.bytes.clear();
                continue;
            }
            Awaited::Nothing => pending().await,
            Awaited::Request | Awaited::Goodbye(_) => (None, None),
            Awaited::Reply(meter, harm) => (meter, harm),
        };
        if !has_more {
            if let Some(meter) = meter {
                *turn.lock() = Awaited::Goodbye(meter);
                sleep(GOODBYE_WITHIN).await;
            }
            if let Awaited::Goodbye(meter) = turn.end() {
                meter.finish(Outcome::Error);
            }
            return match server.end {
                Some(End::Broken) => Err(Broken),
                _ => caller.shutdown().await.map_err(|_| Broken),
            };
        }
        let sent = match harm {
            None => caller.write_all_buf(&mut server.bytes).await,
            Some(Harm::Paced(pace)) => {
                pass_slowly(&mut server, caller, turn, pace, &mut meter).await
            }
            Some(Harm::Cut) => {
                let _ = caller
                    .write_all(&server.bytes[..server.bytes.len() / 2])
                    .await;
                return broken(meter, Outcome::Error);
            }
        };
        sent.map_err(|_| Broken)?;
        meter
            .into_iter()
            .for_each(|meter| meter.finish(Outcome::Ok));
    }
}

/// The first byte stands for the head, and goes at once.
async fn pass_slowly(
    server: &mut Server,
    caller: &mut Box<dyn Outlet>,
    turn: &Turn,
    mut pace: Pace,
    meter: &mut Option<Meter>,
) -> io::Result<()> {
    caller.write_all(&server.bytes.split_to(1)).await?;
    loop {
        paced::write(&mut server.bytes, caller, &mut pace).await?;
        let sent = Instant::now();
        if timeout(REPLY_PAUSE, server.fill()).await != Ok(true) || !turn.is_callers() {
            meter
                .iter_mut()
                .for_each(|meter| meter.leave_out(sent.elapsed()));
            return Ok(());
        }
    }
}

fn admit(gate: &Gate) -> (Meter, Fate, Work) {
    gate.admit(&Method::GET, "/", &HeaderMap::new())
}

fn broken(meter: Option<Meter>, outcome: Outcome) -> Result<(), Broken> {
    meter.into_iter().for_each(|meter| meter.finish(outcome));
    Err(Broken)
}

impl Turn {
    fn lock(&self) -> MutexGuard<'_, Awaited> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_callers(&self) -> bool {
        matches!(*self.lock(), Awaited::Request)
    }

    /// Gives the turn back to the caller, and returns what was awaited until now.
    fn end(&self) -> Awaited {
        match &mut *self.lock() {
            Awaited::Nothing => Awaited::Nothing,
            awaited => std::mem::take(awaited),
        }
    }
}

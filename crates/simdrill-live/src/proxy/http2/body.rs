//! Bodies that come from one HTTP/2 stream and go to another, at the pace of the slower.

use crate::serve::BoxError;
use bytes::Bytes;
use h2::{Reason, RecvStream, SendStream};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// Its sender may send more only as it is read.
#[derive(Debug)]
pub(super) struct Received(pub(super) RecvStream);

impl Body for Received {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = match ready!(self.0.poll_data(context)).transpose()? {
            Some(data) => {
                self.0.flow_control().release_capacity(data.len())?;
                Some(Frame::data(data))
            }
            None => ready!(self.0.poll_trailers(context))?.map(Frame::trailers),
        };
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }
}

/// Sends `body` until it ends or its receiver resets the stream. Fails only if the body does.
pub(super) async fn pipe(
    mut body: impl Body<Data = Bytes, Error = BoxError> + Unpin,
    to: &mut SendStream<Bytes>,
) -> Result<(), BoxError> {
    loop {
        let frame = tokio::select! {
            biased;
            _ = poll_fn(|context| to.poll_reset(context)) => return Ok(()),
            frame = body.frame() => frame.transpose()?,
        };
        let is_last = frame.is_none() || body.is_end_stream();
        let sent = match frame.map_or(Ok(Bytes::new()), Frame::into_data) {
            Ok(data) => send(data, is_last, to).await,
            Err(other) => {
                let _ = to.send_trailers(other.into_trailers().unwrap_or_default());
                return Ok(());
            }
        };
        if is_last || sent.is_none() {
            return Ok(());
        }
    }
}

/// The reason for which the other end reset the stream, if that is what `error` is.
pub(super) fn reset_reason(error: &BoxError) -> Option<Reason> {
    let error = error.downcast_ref::<h2::Error>()?;
    error.reason().filter(|_| error.is_reset())
}

async fn send(mut data: Bytes, is_last: bool, to: &mut SendStream<Bytes>) -> Option<()> {
    loop {
        to.reserve_capacity(data.len());
        while !data.is_empty() && to.capacity() == 0 {
            poll_fn(|context| to.poll_capacity(context)).await?.ok()?;
        }
        let part = data.split_to(data.len().min(to.capacity()));
        to.send_data(part, is_last && data.is_empty()).ok()?;
        if data.is_empty() {
            return Some(());
        }
    }
}

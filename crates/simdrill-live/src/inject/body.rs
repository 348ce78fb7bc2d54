//! A response body that keeps its request counted as in flight until the last byte.

use super::fault::is_grpc;
use super::metrics::{Meter, Outcome};
use bytes::Buf;
use http::{Response, header::CONTENT_LENGTH};
use http_body::{Body, Frame, SizeHint};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pin_project_lite::pin_project! {
    /// The body of a response that passed through a [`FaultLayer`](crate::FaultLayer).
    #[derive(Debug)]
    pub struct FaultBody<B> {
        // A made-up failure has none.
        #[pin]
        inner: Option<B>,
        meter: Option<Meter>,
        // What the request counts as if its body arrives whole.
        outcome: Outcome,
        // A server stops reading at the declared length, without waiting for the end.
        bytes_left: Option<u64>,
    }
}

impl<B> FaultBody<B> {
    pub(crate) fn measured(response: Response<B>, mut meter: Meter) -> Response<Self> {
        let headers = response.headers();
        let of_head = Outcome::of_head(response.status(), headers);
        let awaits_trailers = Outcome::of_grpc(headers).is_none() && is_grpc(headers);
        let outcome = if awaits_trailers {
            Outcome::Error
        } else {
            of_head
        };
        if !awaits_trailers {
            // A body that nobody reads, as after HEAD, leaves the outcome that the head gave.
            meter.outcome = of_head;
        }
        let bytes_left = headers
            .get(CONTENT_LENGTH)
            .filter(|_| !awaits_trailers)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        response.map(|body| Self {
            inner: Some(body),
            meter: Some(meter),
            outcome,
            bytes_left,
        })
    }

    pub(super) fn failure(head: Response<()>) -> Response<Self> {
        head.map(|()| Self {
            inner: None,
            meter: None,
            outcome: Outcome::Error,
            bytes_left: None,
        })
    }
}

impl<B: Body> Body for FaultBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.project();
        let Some(mut inner) = this.inner.as_pin_mut() else {
            return Poll::Ready(None);
        };
        if let Some(meter) = this
            .meter
            .as_mut()
            .filter(|meter| meter.outcome == Outcome::Ok)
        {
            // From here on, a drop means that the caller gave up part of the way through.
            meter.outcome = Outcome::DeadlineExceeded;
        }
        let frame = ready!(inner.as_mut().poll_frame(context));
        let ended = match &frame {
            None => Some(*this.outcome),
            Some(Err(_)) => Some(Outcome::Error),
            Some(Ok(frame)) => match frame.data_ref() {
                Some(data) => {
                    let length = data.remaining() as u64;
                    *this.bytes_left = this.bytes_left.map(|left| left.saturating_sub(length));
                    (*this.bytes_left == Some(0) || inner.is_end_stream()).then_some(*this.outcome)
                }
                None => frame
                    .trailers_ref()
                    .and_then(Outcome::of_grpc)
                    .or(Some(*this.outcome)),
            },
        };
        if let Some(outcome) = ended
            && let Some(meter) = this.meter.take()
        {
            meter.finish(outcome);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.inner
            .as_ref()
            .map_or(SizeHint::with_exact(0), Body::size_hint)
    }
}

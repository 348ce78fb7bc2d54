//! A response body that keeps its request counted as in flight until the last byte, and that
//! carries out the faults on a reply.

use super::fault::{Failure, is_grpc};
use super::metrics::{Meter, Outcome};
use super::{pacer::Pacer, site::Harm};
use bytes::Buf;
use http::{
    Response, StatusCode,
    header::{CONTENT_LENGTH, TRANSFER_ENCODING},
};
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
        pacer: Option<Box<Pacer>>,
        cut: Option<Cut>,
    }
}

/// When a body ends, short of the length that its head declares. A layer cannot make an error of
/// the service's own type, and this is the other thing on which a server breaks off a reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cut {
    AfterHead,
    AtOnce,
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
            pacer: None,
            cut: None,
        })
    }

    pub(super) fn failure(head: Response<()>) -> Response<Self> {
        head.map(|()| Self {
            inner: None,
            meter: None,
            outcome: Outcome::Error,
            bytes_left: None,
            pacer: None,
            cut: None,
        })
    }

    /// `is_head` says that the request's method allows the reply no body.
    pub(crate) fn spoiled(
        response: Response<B>,
        meter: Meter,
        harm: Harm,
        is_head: bool,
    ) -> Response<Self> {
        if let Harm::Paced(pace) = harm {
            let mut response = Self::measured(response, meter);
            response.body_mut().pacer = Some(Box::new(Pacer::new(pace)));
            return response;
        }
        meter.finish(Outcome::Error);
        let head = response.map(drop);
        let has_no_body = is_head
            || head.status().is_informational()
            || matches!(
                head.status(),
                StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED
            );
        match has_no_body || Outcome::of_grpc(head.headers()).is_some() {
            true => Self::reset(is_grpc(head.headers())),
            false => Self::broken(head, Cut::AfterHead),
        }
    }

    /// On HTTP/1, the server closes the connection before it has sent this reply's head.
    pub(super) fn reset(grpc: bool) -> Response<Self> {
        match grpc {
            true => Self::failure(Failure::RESET.head(grpc)),
            false => Self::broken(Failure::RESET.head(grpc), Cut::AtOnce),
        }
    }

    fn broken(head: Response<()>, cut: Cut) -> Response<Self> {
        let mut response = Self::failure(head);
        response.body_mut().cut = Some(cut);
        let headers = response.headers_mut();
        headers.remove(TRANSFER_ENCODING);
        if headers
            .get(CONTENT_LENGTH)
            .is_none_or(|length| length == "0")
        {
            headers.insert(CONTENT_LENGTH, 1.into());
        }
        response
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
        if *this.cut == Some(Cut::AfterHead) {
            // The server sends what it has while it waits.
            *this.cut = Some(Cut::AtOnce);
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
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
        if let Some(pacer) = this.pacer {
            ready!(pacer.poll_ready(context, this.bytes_left.or(inner.size_hint().exact())));
        }
        let frame = ready!(inner.as_mut().poll_frame(context));
        let ended = match &frame {
            None => Some(*this.outcome),
            Some(Err(_)) => Some(Outcome::Error),
            Some(Ok(frame)) => match frame.data_ref() {
                Some(data) => {
                    let length = data.remaining() as u64;
                    *this.bytes_left = this.bytes_left.map(|left| left.saturating_sub(length));
                    let is_waiting = this.pacer.as_mut().is_some_and(|pacer| {
                        pacer.sent(length);
                        pacer.is_waiting()
                    });
                    let is_last = inner.is_end_stream() && !is_waiting;
                    (*this.bytes_left == Some(0) || is_last).then_some(*this.outcome)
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
        self.cut.is_none()
            && self.pacer.as_ref().is_none_or(|pacer| !pacer.is_waiting())
            && self.inner.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        match &self.inner {
            Some(inner) => inner.size_hint(),
            None if self.cut.is_some() => SizeHint::new(),
            None => SizeHint::with_exact(0),
        }
    }
}

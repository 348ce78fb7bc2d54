//! The tower layer: it measures every request, and gives some of the test tenant's a fault.
//!
//! Another tenant's request is passed on unchanged, without an allocation or a look at the
//! injection. A held request occupies nothing of the service behind the layer.

use super::body::FaultBody;
use super::delayed::Delayed;
use super::fault::{Failure, is_grpc};
use super::metrics::{Meter, Outcome};
use super::site::{Fate, Site};
use http::{Method, Request, Response, Version};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tower_layer::Layer;
use tower_service::Service;

/// Measures an HTTP or gRPC service and injects its faults. An [`Injector`](crate::Injector) makes it.
#[derive(Debug, Clone)]
pub struct FaultLayer(Arc<Site>);

/// A service wrapped in a [`FaultLayer`].
#[derive(Debug, Clone)]
pub struct FaultService<S> {
    inner: S,
    site: Arc<Site>,
}

pin_project_lite::pin_project! {
    /// The response of a [`FaultService`].
    pub struct FaultFuture<F, B, E> {
        #[pin]
        route: Route<F, B, E>,
    }
}

pin_project_lite::pin_project! {
    #[project = RouteProjection]
    enum Route<F, B, E> {
        Untouched { #[pin] response: F, meter: Option<Meter> },
        Injected { response: Pin<Box<dyn Future<Output = Reply<B, E>> + Send>> },
    }
}

type Reply<B, E> = Result<Response<FaultBody<B>>, E>;

impl FaultLayer {
    pub(super) fn new(site: Site) -> Self {
        Self(Arc::new(site))
    }
}

impl<S> Layer<S> for FaultLayer {
    type Service = FaultService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        FaultService {
            inner,
            site: Arc::clone(&self.0),
        }
    }
}

impl<S, In, Out> Service<Request<In>> for FaultService<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone + Send + 'static,
    S::Future: Send,
    In: Send + 'static,
    Out: 'static,
{
    type Response = Response<FaultBody<Out>>;
    type Error = S::Error;
    type Future = FaultFuture<S::Future, Out, S::Error>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (meter, fate) =
            self.site
                .admit(request.method(), request.uri().path(), request.headers());
        let response: Pin<Box<dyn Future<Output = _> + Send>> = match fate {
            Fate::Served => {
                let route = Route::Untouched {
                    response: self.inner.call(request),
                    meter: Some(meter),
                };
                return FaultFuture { route };
            }
            Fate::Failed(failure) => {
                let grpc = is_grpc(request.headers());
                Box::pin(async move { fail(failure, grpc, meter) })
            }
            Fate::Blackholed(mut hold) => {
                let grpc = is_grpc(request.headers());
                // On HTTP/2, a body that is kept unread fills the window of its whole connection.
                // On HTTP/1, a server stops watching for the caller to leave if the body is dropped.
                let kept = (request.version() < Version::HTTP_2).then_some(request);
                Box::pin(async move {
                    hold.over().await;
                    drop(kept);
                    fail(Failure::BLACKHOLE, grpc, meter)
                })
            }
            Fate::Reset => {
                let grpc = is_grpc(request.headers());
                Box::pin(async move {
                    meter.fail(Failure::RESET);
                    Ok(FaultBody::reset(grpc))
                })
            }
            Fate::Unanswered(mut hold) => {
                let (grpc, response) = (is_grpc(request.headers()), self.inner.call(request));
                let work = Delayed::new(None, &meter, async move { drop(response.await) });
                Box::pin(async move {
                    work.served().await;
                    hold.over().await;
                    fail(Failure::LOST_REPLY, grpc, meter)
                })
            }
            Fate::Spoiled(harm) => {
                let (is_head, response) =
                    (request.method() == Method::HEAD, self.inner.call(request));
                Box::pin(async move {
                    match response.await {
                        Ok(response) => Ok(FaultBody::spoiled(response, meter, harm, is_head)),
                        failed => measure(failed, meter),
                    }
                })
            }
            Fate::Delayed(hold) => {
                let mut inner = self.inner.clone();
                let delayed = Delayed::new(Some(hold), &meter, async move {
                    poll_fn(|context| inner.poll_ready(context)).await?;
                    inner.call(request).await
                });
                Box::pin(async move { measure(delayed.served().await, meter) })
            }
        };
        // Dropping the ready service gives back what `poll_ready` reserved, such as a worker.
        self.inner = self.inner.clone();
        FaultFuture {
            route: Route::Injected { response },
        }
    }
}

impl<F, B, E> Future for FaultFuture<F, B, E>
where
    F: Future<Output = Result<Response<B>, E>>,
{
    type Output = Reply<B, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().route.project() {
            RouteProjection::Untouched { response, meter } => {
                let result = ready!(response.poll(context));
                Poll::Ready(measure(
                    result,
                    meter.take().expect("polled after completion"),
                ))
            }
            RouteProjection::Injected { response } => response.as_mut().poll(context),
        }
    }
}

fn fail<B, E>(failure: Failure, grpc: bool, meter: Meter) -> Reply<B, E> {
    meter.fail(failure);
    Ok(FaultBody::failure(failure.head(grpc)))
}

fn measure<B, E>(result: Result<Response<B>, E>, meter: Meter) -> Reply<B, E> {
    match result {
        Ok(response) => Ok(FaultBody::measured(response, meter)),
        Err(error) => {
            meter.finish(Outcome::Error);
            Err(error)
        }
    }
}

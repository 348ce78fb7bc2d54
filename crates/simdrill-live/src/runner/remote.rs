//! The runner's side of the admin protocol. No text that leaves here holds the token.

use crate::client::{Client, Reply, Url};
use crate::protocol::{RUN_HEADER, Start, Started, Status};
use crate::token::Token;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Method, Request, StatusCode};
use std::time::SystemTime;

const QUOTE_CHARS_MAX: usize = 200;

/// The target's injector, as one run of a drill sees it.
#[derive(Debug, Clone)]
pub(super) struct Remote {
    client: Client,
    admin: Url,
    token: Token,
    run: String,
}

#[derive(Debug)]
pub(super) enum Failure {
    /// The injector said no, so the request changed nothing.
    Refused(StatusCode, String),
    /// The request may or may not have taken effect.
    Unknown(String),
}

impl Remote {
    pub(super) fn new(client: Client, admin: Url, token: Token) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let run = format!("{}-{}", std::process::id(), now.as_nanos());
        Self {
            client,
            admin,
            token,
            run,
        }
    }

    /// What the injector says of itself; nothing, if it lacks the route.
    pub(super) async fn status(&self) -> Status {
        let reply = self.ask(Method::GET, "/drill/status", Vec::new()).await;
        (reply.ok())
            .and_then(|body| serde_json::from_str(&body).ok())
            .unwrap_or_default()
    }

    pub(super) async fn start(&self, start: &Start) -> Result<Started, Failure> {
        let body = serde_json::to_vec(start).expect("a start is plain data");
        let reply = self.ask(Method::POST, "/drill/start", body).await?;
        Ok(serde_json::from_str(&reply).unwrap_or_default())
    }

    pub(super) async fn renew(&self) -> Result<(), Failure> {
        self.ask(Method::POST, "/drill/renew", Vec::new())
            .await
            .map(drop)
    }

    pub(super) async fn stop(&self) -> Result<(), Failure> {
        self.ask(Method::POST, "/drill/stop", Vec::new())
            .await
            .map(drop)
    }

    /// Stops the injection, and does not take a "yes" for it if the status says otherwise.
    pub(super) async fn stop_and_confirm(&self) -> Result<(), Failure> {
        self.stop().await?;
        let status = self.status().await;
        match status.active == Some(true) && status.yours != Some(false) {
            true => Err(Failure::Unknown(
                "the injector agreed, but is still active".into(),
            )),
            false => Ok(()),
        }
    }

    /// A shell command that stops the injection. It names the token's variable, not the token.
    pub(super) fn manual_stop(&self, token_variable: &str) -> String {
        let url = self
            .admin
            .route("/drill/stop")
            .to_string()
            .replace('\'', r"'\''");
        format!(r#"curl -fsS -X POST -H "Authorization: Bearer ${token_variable}" '{url}'"#)
    }

    /// A target's reply, made short and safe to print.
    pub(super) fn quote(&self, reply: &Reply) -> String {
        let text = self.printable(&format!("{} {}", reply.status, reply.body));
        text.chars().take(QUOTE_CHARS_MAX).collect()
    }

    pub(super) fn printable(&self, text: &str) -> String {
        self.token
            .redact(text.trim())
            .replace(simdrill_support::is_unprintable, " ")
    }

    async fn ask(
        &self,
        method: Method,
        route: &'static str,
        body: Vec<u8>,
    ) -> Result<String, Failure> {
        let head = Request::builder()
            .method(method)
            .uri(self.admin.route(route).uri())
            .header(AUTHORIZATION, self.token.header())
            .header(CONTENT_TYPE, "application/json")
            .header(RUN_HEADER, &self.run);
        let reply = self
            .client
            .send(head, body)
            .await
            .map_err(Failure::Unknown)?;
        let status = reply.status;
        if status.is_success() {
            return Ok(reply.body);
        }
        let why = self.quote(&reply);
        // A 5xx may come from a gateway that passed the request on before it failed.
        if status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT {
            Err(Failure::Refused(status, why))
        } else {
            Err(Failure::Unknown(why))
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Refused(_, why) | Self::Unknown(why)) = self;
        formatter.write_str(why)
    }
}
